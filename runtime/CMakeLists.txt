dlrm_module(runtime LIBRARIES MPI::MPI_C CUDA_LIBRARIES dlrm::nccl)
