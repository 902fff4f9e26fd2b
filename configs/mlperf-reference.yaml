# The reference implementation of MLPerf v1. Data is given as for criteo-terabyte.
extends: criteo-terabyte.yaml

optimizer:
  lr: 1.0
  warmup_steps: 0
  decay_start: 0
  decay_steps: 0

train:
  batch_size: 2048
  steps: null
  epochs: 1
  eval_every: 102400
  checkpoint_every: 102400
  log_every: 2048
  target_auc: 0.8025

output: runs/mlperf-reference
