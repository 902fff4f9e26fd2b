# The DLRM paper's experiment on Criteo's Terabyte logs. Data is given as for criteo-terabyte.
extends: criteo-terabyte.yaml

data:
  keep_negatives: 0.125

model:
  embedding_dim: 64
  bottom_mlp: [512, 256, 64]
  top_mlp: [512, 512, 256]

embedding:
  modulus: 10000000
  tables:
    C1: {rows: 10000000}
    C10: {rows: 10000000}
    C20: {rows: 10000000}
    C21: {rows: 10000000}
    C22: {rows: 10000000}

optimizer:
  lr: 0.1
  warmup_steps: 0
  decay_start: 0
  decay_steps: 0

train:
  batch_size: 2048
  steps: null
  epochs: 1
  eval_every: 20480
  checkpoint_every: 102400

output: runs/criteo-terabyte-paper
