# Tuned on the validation rows of a sample of Criteo's logs. Data is given as for criteo-sample.
data:
  standardize: true
  buckets: 8

model:
  embedding_dim: 128
  top_mlp: [1024]
  dropout: 0.1

embedding:
  min_count: 2

optimizer:
  lr: 0.007
  embedding: {lr: 0.022}

train:
  batch_size: 64
  shuffle: false # the log is in time order, and its latest rows are most like those to come

output: runs/criteo-sample-best
