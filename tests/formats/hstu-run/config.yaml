# The resolved config of this run, as dlrm wrote it.
data:
  train: [log.csv]
  leave_last_out: true
  bags: [items]
  row_id: user
  bag_separator: "|"
  format: auto
  decimal: auto
  header: auto
  max_bad_rows: 0
model:
  name: hstu
  embedding_dim: 4
  heads: 1
  max_length: 4
  layers: 1
  times: times
  sampling: position
  negatives: 4
  candidates: 16384
  temperature: 0.05
  top_k: 3
  dropout: 0
embedding:
  min_count: 1
  store: device
  cache_mb: 1024
  store_mb: 0
  row_type: fp32
  exchange: auto
  l2: 0
  initializer: uniform
  scale: 0.5
  rows: 0
  modulus: 0
optimizer:
  name: adam
  lr: 0.05
  eps: 1.0e-08
  betas: [0.9, 0.999]
  weight_decay: 0
  warmup_steps: 0
  decay_start: 0
  decay_steps: 0
  clip_norm: 0
  plateau_factor: 1
  plateau_patience: 1
train:
  batch_size: 6
  epochs: 1
  steps: 4
  seed: 0
  shuffle: true
  device: cpu
  precision: fp32
  mode: graph
  init_optimizer: false
  eval_every: end
  checkpoint_every: end
  log_every: 100
  keep_checkpoints: 2
  select_by: auto
  patience: 0
  time_limit: 0
  timeout: 600
  profile: false
output: "."
