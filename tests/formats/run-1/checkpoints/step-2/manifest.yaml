version: 1
step: 2
digest: "d89a01fd0328e2ec"
config:
  data:
    train: [rows.h5]
    valid: [rows.h5]
    bag_separator: "|"
    format: auto
    decimal: auto
    header: auto
    max_bad_rows: 0
    dense_transformed: auto
    dense_transform: log1p
    standardize: true
    buckets: 3
    keep_negatives: 1
  model:
    embedding_dim: 4
    bottom_mlp: [4]
    interaction: dot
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
    batch_norm: true
    initializer: uniform
  embedding:
    min_count: 2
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
    lr: 0.01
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
    epochs: 1
    steps: 2
    seed: 0
    shuffle: true
    device: cpu
    precision: auto
    mode: graph
    init_optimizer: false
    eval_every: end
    checkpoint_every: end
    log_every: 100
    keep_checkpoints: 2
    select_by: auto
    patience: 0
    target_auc: 0
    time_limit: 0
    timeout: 600
    profile: false
  output: "."
columns:
  dense: [I1]
  sparse: [C1]
  bags: [tags]
  id_formats: [auto, auto]
  classes: []
  named: false
  weight: false
  group: false
  dense_transformed: false
transform:
  buckets: 3
  mean: [1.3272762298583984]
  deviation: [0.6248071193695068]
  boundaries: [1.3862943649291992, 1.7917594909667969]
tables:
  - {name: C1, rows: 4}
  - {name: I1_bucket, rows: 3}
  - {name: tags, rows: 3}
files:
  dense.h5: {bytes: 11056, crc32: 0x63040203}
  optimizer.h5: {bytes: 18768, crc32: 0xd6ab3aae}
  embedding-0.h5: {bytes: 10352, crc32: 0xf1738368}
progress:
  train_fingerprint: "31bde2ded2345b8b"
  valid_fingerprint: "31bde2ded2345b8b"
  test_fingerprint: "0000000000000000"
  record: null
  rate_scale: 1
  since_record: 0
  since_fall: 0
  loss_sum: 33.39610576629639
  loss_rows: 48
  lr: 0.009999999776482582
  metrics_bytes: 439
  seconds: 0.8877743750001628
  seconds_training: 0.260723624999855
  seconds_evaluating: 0.10209861200019077
  seconds_saving: 0
  seconds_waiting: 0.0024205460001667234
  best_step: 2
  best_score: 0.9722222222222222
  best_auc: 0.9722222222222222
  best_metrics: "\"rows\": 24, \"auc\": 0.9722222222222222, \"auc_standard_error\": 0.026485071923488673, \"log_loss\": 0.7332472689108749, \"accuracy\": 0.5, \"normalized_entropy\": 1.0578521986030953, \"calibration\": 1.3172868556870563, \"unseen\": {\"C1\": 0.16666666666666666, \"I1_bucket\": 0, \"tags\": 0}, \"roc_curve\": [[0, 0], [0, 0.083333], [0, 0.16667], [0, 0.25], [0, 0.33333], [0, 0.41667], [0, 0.5], [0, 0.58333], [0, 0.66667], [0, 0.75], [0, 0.83333], [0.16667, 0.91667], [0.16667, 1], [1, 1]], \"calibration_curve\": [[0.65056, 0], [0.65597, 0.41667], [0.669, 1]]"
  last_step: 2
  last_score: 0.9722222222222222
  last_auc: 0.9722222222222222
  last_metrics: "\"rows\": 24, \"auc\": 0.9722222222222222, \"auc_standard_error\": 0.026485071923488673, \"log_loss\": 0.7332472689108749, \"accuracy\": 0.5, \"normalized_entropy\": 1.0578521986030953, \"calibration\": 1.3172868556870563, \"unseen\": {\"C1\": 0.16666666666666666, \"I1_bucket\": 0, \"tags\": 0}, \"roc_curve\": [[0, 0], [0, 0.083333], [0, 0.16667], [0, 0.25], [0, 0.33333], [0, 0.41667], [0, 0.5], [0, 0.58333], [0, 0.66667], [0, 0.75], [0, 0.83333], [0.16667, 0.91667], [0.16667, 1], [1, 1]], \"calibration_curve\": [[0.65056, 0], [0.65597, 0.41667], [0.669, 1]]"
checksum: 0xdfb3939d
