version: 1
step: 5
digest: "4c8b63104d8e6849"
config:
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
columns:
  dense: []
  sparse: [u]
  bags: []
  id_formats: [auto]
  classes: []
  named: true
  weight: false
  group: false
  dense_transformed: false
transform:
  buckets: 0
  mean: []
  deviation: []
  boundaries: []
tables:
  - {name: u, rows: 4}
files:
  dense.h5: {bytes: 7360, crc32: 0x06e8076f}
  optimizer.h5: {bytes: 11488, crc32: 0x68ad7c22}
  embedding-0.h5: {bytes: 5024, crc32: 0xb15e3cf8}
progress:
  train_fingerprint: "0aae4fb0e8a4c1f6"
  valid_fingerprint: "0000000000000000"
  test_fingerprint: "0000000000000000"
  record: null
  rate_scale: 1
  since_record: 0
  since_fall: 0
  loss_sum: 42.80416560173035
  loss_rows: 80
  lr: 0.10000000149011612
  metrics_bytes: 150
  seconds: 0.10060593999969569
  seconds_training: 0.07580044900078065
  seconds_evaluating: 0
  seconds_saving: 0.017913226000018767
  seconds_waiting: 0.004385134001495317
  best_step: -1
  best_score: null
  best_auc: null
  best_metrics: ""
  last_step: -1
  last_score: null
  last_auc: null
  last_metrics: ""
checksum: 0x5370f6c2
