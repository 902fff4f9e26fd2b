# HSTU on MovieLens-1M, by the published recipe. A row has a user's items, the oldest first.
#   dlrm train hstu-movielens data.train=sequences.csv
data:
  bags: [items]
  row_id: user
  leave_last_out: true

model:
  name: hstu
  embedding_dim: 50
  layers: 2
  heads: 1
  max_length: 200
  dropout: 0.2
  negatives: 128
  temperature: 0.05

embedding:
  initializer: truncated_normal
  scale: 0.02

optimizer:
  name: adam
  lr: 0.001
  betas: [0.9, 0.98]

train:
  batch_size: 128
  epochs: 101
  log_every: epoch

output: runs/hstu-movielens
