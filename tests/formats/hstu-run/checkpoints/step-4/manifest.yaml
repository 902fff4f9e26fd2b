version: 1
step: 4
digest: "b1cebfdcf2222854"
config:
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
  output: run
columns:
  dense: []
  sparse: []
  bags: [items, times]
  id_formats: [auto, auto]
  id_rules: 2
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
  - {name: items, rows: 8}
files:
  dense.h5: {bytes: 13608, crc32: 0x22d01754}
  optimizer.h5: {bytes: 19856, crc32: 0x71a3d271}
  embedding-0.h5: {bytes: 5024, crc32: 0xcb5495e8}
progress:
  train_fingerprint: "fe235646ea1c1309"
  valid_fingerprint: "82cd83bc2cef51ac"
  test_fingerprint: "781f77ab898aa0bf"
  record: null
  rate_scale: 1
  since_record: 0
  since_fall: 0
  loss_sum: 231.66160011291504
  loss_rows: 24
  lr: 0.05000000074505806
  metrics_bytes: 228
  seconds: 0.08832839900060208
  seconds_training: 0.04742666099991766
  seconds_evaluating: 0.0029219170010037487
  seconds_saving: 0.005758437000622507
  seconds_waiting: 3.251799898862373e-05
  best_step: 4
  best_score: 0.75
  best_auc: null
  best_metrics: " \"rows\": 4, \"hr@3\": 1, \"ndcg@3\": 0.75, \"unseen\": { \"items\": 0 } "
  last_step: 4
  last_score: 0.75
  last_auc: null
  last_metrics: " \"rows\": 4, \"hr@3\": 1, \"ndcg@3\": 0.75, \"unseen\": { \"items\": 0 } "
checksum: 0xb8ed70eb
