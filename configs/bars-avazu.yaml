# The DLRM of the BARS benchmark (FuxiCTR) on Avazu_x1.
#   dlrm train bars-avazu data.train=train.csv data.valid=valid.csv data.test=test.csv
data:
  label: label
  dense: []
  sparse: [feat_1, feat_2, feat_3, feat_4, feat_5, feat_6, feat_7, feat_8, feat_9, feat_10, feat_11,
    feat_12, feat_13, feat_14, feat_15, feat_16, feat_17, feat_18, feat_19, feat_20, feat_21,
    feat_22]

model:
  embedding_dim: 10
  interaction: dot
  top_mlp: [400, 400, 400]
  batch_norm: true
  dropout: 0.3
  loss: bce
  initializer: xavier

embedding:
  initializer: normal
  scale: 1.0e-4
  l2: 0.01

optimizer:
  name: adam
  lr: 0.001
  clip_norm: 10
  plateau_factor: 0.1

train:
  batch_size: 4096
  epochs: 100
  patience: 2

output: runs/bars-avazu
