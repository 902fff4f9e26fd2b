dlrm_module(embedding USES optim runtime)
