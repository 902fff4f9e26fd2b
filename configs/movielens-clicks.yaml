# Whether a user gives a film of MovieLens-1M four or five stars, from the two ids alone.
# scripts/reproduce.py makes the files from the ratings.
#   dlrm train movielens-clicks data.train=train.csv data.valid=valid.csv data.test=test.csv
data:
  label: click
  dense: []
  sparse: [user, item]
  bags: []

model:
  name: deepfm
  embedding_dim: 16
  top_mlp: [64, 32]
  loss: bce

embedding:
  scale: 0.1

optimizer:
  name: adam
  lr: 0.003
  embedding: {lr: 0.01}
  decay_steps: 3500

train:
  batch_size: 1024
  epochs: 4

output: runs/movielens-clicks
