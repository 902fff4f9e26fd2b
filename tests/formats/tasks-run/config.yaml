# The resolved config of this run, as dlrm wrote it.
data:
  train: [log.csv]
  valid: [log.csv]
  sparse: [user, item]
  bag_separator: "|"
  format: auto
  decimal: auto
  header: auto
  max_bad_rows: 0
  dense_transformed: auto
  dense_transform: log1p
  standardize: false
  buckets: 0
  keep_negatives: 1
model:
  name: deepfm
  embedding_dim: 2
  top_mlp: [3]
  split: batch
  dropout: 0
  batch_norm: false
  initializer: uniform
tasks:
  like: {label: rating, positive: ["4", "5"], loss: bce, weight: 1, classes: 2, top_k: 5}
  stars: {label: rating, loss: mse, weight: 0.5, classes: 2, top_k: 5}
  genre: {label: genre, loss: softmax, weight: 1, classes: 3, top_k: 2}
embedding:
  min_count: 1
  pooling: sum
  store: device
  cache_mb: 1024
  store_mb: 0
  row_type: fp32
  exchange: auto
  l2: 0
  initializer: uniform
  scale: 0.3
  rows: 0
  modulus: 0
  tables:
    item: {min_count: 2, dim: 3, optimizer.name: sgd}
optimizer:
  name: adagrad
  lr: 0.05
  eps: 1.0e-08
  weight_decay: 0
  warmup_steps: 0
  decay_start: 0
  decay_steps: 0
  clip_norm: 0
  plateau_factor: 1
  plateau_patience: 1
train:
  batch_size: 12
  epochs: 1
  steps: 2
  seed: 0
  shuffle: true
  device: cpu
  precision: auto
  mode: graph
  init_optimizer: false
  eval_every: epoch
  checkpoint_every: epoch
  log_every: 100
  keep_checkpoints: 2
  select_by: auto
  patience: 0
  target_auc: 0
  time_limit: 0
  timeout: 600
  profile: false
output: "."
