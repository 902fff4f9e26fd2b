# A small, quick model for the output of `dlrm generate`, as scripts/run.sh trains it.
#   dlrm train demo data.train=train.h5 data.valid=valid.h5
model:
  bottom_mlp: [64, 16]
  top_mlp: [128, 64]

embedding:
  min_count: 10

optimizer:
  lr: 0.02
  warmup_steps: 50

train:
  batch_size: 1024
  eval_every: 200
  log_every: 20

output: runs/demo
