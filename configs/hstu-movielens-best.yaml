# HSTU on MovieLens-1M, tuned on the validation items: wider, deeper, and against all items.
#   dlrm train hstu-movielens-best data.train=sequences.csv
extends: hstu-movielens

model:
  embedding_dim: 128
  layers: 8
  heads: 2
  dropout: 0.4
  sampling: none

optimizer:
  lr: 0.002
  decay_start: 2400
  decay_steps: 2880

train:
  epochs: 100
  eval_every: 480 # 10 epochs
  checkpoint_every: 480

output: runs/hstu-movielens-best
