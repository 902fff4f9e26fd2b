dlrm_module(optim USES runtime)
