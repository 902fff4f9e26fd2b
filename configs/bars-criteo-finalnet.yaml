# FinalNet of the BARS benchmark (FuxiCTR) on Criteo_x1.
#   dlrm train bars-criteo-finalnet data.train=train.csv data.valid=valid.csv data.test=test.csv
data:
  label: label
  dense: [I1, I2, I3, I4, I5, I6, I7, I8, I9, I10, I11, I12, I13]
  sparse: [C1, C2, C3, C4, C5, C6, C7, C8, C9, C10, C11, C12, C13, C14, C15, C16, C17, C18, C19,
    C20, C21, C22, C23, C24, C25, C26]
  id_format: auto
  dense_transform: none # the data set's values are scaled already

model:
  name: finalnet
  embedding_dim: 10
  top_mlp: [400, 400]
  second_mlp: [400, 400]
  batch_norm: true
  dropout: 0.1
  second_dropout: 0
  loss: bce
  initializer: xavier

embedding:
  initializer: normal
  scale: 1.0e-4
  l2: 1.0e-5

optimizer:
  name: adam
  lr: 0.001
  clip_norm: 10
  plateau_factor: 0.1

train:
  batch_size: 4096
  epochs: 100
  patience: 2

output: runs/bars-criteo-finalnet
