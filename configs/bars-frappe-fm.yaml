# The factorization machine of the BARS benchmark (FuxiCTR) on Frappe_x1.
#   dlrm train bars-frappe-fm data.train=train.csv data.valid=valid.csv data.test=test.csv
data:
  label: label
  dense: []
  sparse: [user, item, daytime, weekday, isweekend, homework, cost, weather, country, city]

model:
  name: fm
  embedding_dim: 10
  loss: bce
  initializer: xavier

embedding:
  initializer: normal
  scale: 1.0e-4
  l2: 5.0e-6

optimizer:
  name: adam
  lr: 0.001
  clip_norm: 10
  plateau_factor: 0.1

train:
  batch_size: 4096
  epochs: 100
  patience: 2

output: runs/bars-frappe-fm
