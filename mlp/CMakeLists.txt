dlrm_module(mlp USES optim runtime LIBRARIES dlrm::dnnl CUDA_LIBRARIES CUDA::cublasLt)
