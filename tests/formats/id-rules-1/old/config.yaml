# The resolved config of this run, as dlrm wrote it.
data:
  train: [flags.csv]
  label: "y"
  sparse: [u]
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
  embedding_dim: 4
  bottom_mlp: [256, 64, 4]
  interaction: cat
  dot_diagonal: false
  cross_layers: 3
  cross_rank: 0
  top_mlp: [8]
  loss: softmax
  classes: 2
  split: batch
  top_k: 5
  dropout: 0
  bottom_dropout: 0
  batch_norm: false
  initializer: uniform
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
  scale: 0.01
  rows: 0
  modulus: 0
optimizer:
  name: adagrad
  lr: 0.1
  eps: 1.0e-08
  weight_decay: 0
  warmup_steps: 0
  decay_start: 0
  decay_steps: 0
  clip_norm: 0
  plateau_factor: 1
  plateau_patience: 1
train:
  batch_size: 256
  epochs: 5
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
output: old
