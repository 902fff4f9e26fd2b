dlrm_module(runtime LIBRARIES MPI::MPI_C dlrm::json CUDA_LIBRARIES dlrm::nccl)
