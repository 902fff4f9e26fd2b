# Our best model for Frappe_x1, chosen on its validation rows: a wider FinalMLP with a falling rate.
#   dlrm train bars-frappe-best data.train=train.csv data.valid=valid.csv data.test=test.csv
extends: bars-frappe-finalmlp

model:
  embedding_dim: 64

embedding:
  l2: 0.01

optimizer:
  plateau_factor: 1
  decay_steps: 1980 # the 20 epochs

train:
  batch_size: 2048
  epochs: 20
  patience: 0

output: runs/bars-frappe-best
