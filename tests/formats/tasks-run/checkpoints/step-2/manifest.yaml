version: 1
step: 2
digest: "52594028c5f1a0c1"
config:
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
columns:
  dense: []
  sparse: [user, item]
  bags: []
  id_formats: [auto, auto]
  classes: [[other, "4 or 5"], [], [drama, news, sport]]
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
  - {name: user, rows: 4}
  - {name: item, rows: 3}
files:
  dense.h5: {bytes: 17248, crc32: 0x2a095496}
  optimizer.h5: {bytes: 26264, crc32: 0x0229b3b0}
  embedding-0.h5: {bytes: 6872, crc32: 0x51a5ab5f}
progress:
  train_fingerprint: "cee1a681439a8d18"
  valid_fingerprint: "cee1a681439a8d18"
  test_fingerprint: "0000000000000000"
  record: -0.9136538205006044
  rate_scale: 1
  since_record: 0
  since_fall: 0
  loss_sum: 58.07467746734619
  loss_rows: 24
  lr: 0.05000000074505806
  metrics_bytes: 797
  seconds: 0.07107444400025997
  seconds_training: 0.028118686001107562
  seconds_evaluating: 0.008189977001165971
  seconds_saving: 0.007341907003137749
  seconds_waiting: 1.4928002201486379e-05
  best_step: 2
  best_score: -0.9136538205006044
  best_auc: 0.7638888888888888
  best_metrics: " \"rows\": 24, \"tasks\": { \"like\": { \"rows\": 21, \"auc\": 0.7638888888888888, \"auc_standard_error\": 0.12048160814512134, \"log_loss\": 0.6543646126770353, \"accuracy\": 0.6666666666666666, \"normalized_entropy\": 0.9582030263999346, \"calibration\": 1.1745851422457203, \"roc_curve\": [ [ 0, 0 ], [ 0, 0.22222 ], [ 0, 0.55556 ], [ 0.25, 0.66667 ], [ 0.41667, 0.77778 ], [ 0.83333, 1 ], [ 1, 1 ] ], \"calibration_curve\": [ [ 0.44866, 0 ], [ 0.46401, 0.28571 ], [ 0.49163, 0.5 ], [ 0.5007, 0 ], [ 0.52819, 0.33333 ], [ 0.53754, 0 ], [ 0.54932, 1 ], [ 0.5859, 1 ] ] }, \"stars\": { \"rows\": 21, \"rmse\": 1.1975527813855045, \"mae\": 1.0000530197506858 }, \"genre\": { \"rows\": 24, \"auc\": null, \"auc_standard_error\": null, \"log_loss\": 1.0182155321041744, \"accuracy\": 0.375, \"top_k\": 2, \"top_k_accuracy\": 1 } }, \"unseen\": { \"user\": 0, \"item\": 0 } "
  last_step: 2
  last_score: -0.9136538205006044
  last_auc: 0.7638888888888888
  last_metrics: " \"rows\": 24, \"tasks\": { \"like\": { \"rows\": 21, \"auc\": 0.7638888888888888, \"auc_standard_error\": 0.12048160814512134, \"log_loss\": 0.6543646126770353, \"accuracy\": 0.6666666666666666, \"normalized_entropy\": 0.9582030263999346, \"calibration\": 1.1745851422457203, \"roc_curve\": [ [ 0, 0 ], [ 0, 0.22222 ], [ 0, 0.55556 ], [ 0.25, 0.66667 ], [ 0.41667, 0.77778 ], [ 0.83333, 1 ], [ 1, 1 ] ], \"calibration_curve\": [ [ 0.44866, 0 ], [ 0.46401, 0.28571 ], [ 0.49163, 0.5 ], [ 0.5007, 0 ], [ 0.52819, 0.33333 ], [ 0.53754, 0 ], [ 0.54932, 1 ], [ 0.5859, 1 ] ] }, \"stars\": { \"rows\": 21, \"rmse\": 1.1975527813855045, \"mae\": 1.0000530197506858 }, \"genre\": { \"rows\": 24, \"auc\": null, \"auc_standard_error\": null, \"log_loss\": 1.0182155321041744, \"accuracy\": 0.375, \"top_k\": 2, \"top_k_accuracy\": 1 } }, \"unseen\": { \"user\": 0, \"item\": 0 } "
  task_loss_sums:
  - 14.410097122192383
  - 16.680174350738525
  - 26.984405994415283
checksum: 0xa8c71434
