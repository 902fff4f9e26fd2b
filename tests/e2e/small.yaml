# A run of 47 steps an epoch, the last of them short, that takes a moment.
data:
  train: generated:criteo-kaggle,rows=3000,seed=1
  valid: generated:criteo-kaggle,rows=400,seed=2
model:
  embedding_dim: 8
  bottom_mlp: [16, 8]
  top_mlp: [16]
train:
  batch_size: 64
  device: cpu
  log_every: 10
