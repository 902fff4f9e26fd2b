dlrm_module(runtime LIBRARIES MPI::MPI_C dlrm::json ${CMAKE_DL_LIBS}
            CUDA_LIBRARIES dlrm::nccl)
