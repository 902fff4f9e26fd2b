# MLPerf's DLRM-DCNv2, on the multi-hot form of Criteo's Terabyte logs.
#   dlrm train dcnv2 data.train=train_data.bin data.valid=val_data.bin
extends: criteo-terabyte.yaml

model:
  interaction: cross
  cross_layers: 3
  cross_rank: 512
  initializer: uniform

embedding:
  tables:
    C1: {rows: 40000000}
    C10: {rows: 40000000}
    C20: {rows: 40000000}
    C21: {rows: 40000000}
    C22: {rows: 40000000}

optimizer:
  name: adagrad
  lr: 0.004
  eps: 1.0e-8
  warmup_steps: 0
  decay_start: 0
  decay_steps: 0

train:
  batch_size: 55296
  steps: null
  epochs: 1
  eval_every: 3793
  checkpoint_every: end
  target_auc: 0.80275

output: runs/dcnv2
