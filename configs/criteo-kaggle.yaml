# The DLRM paper's experiment on Criteo's Display Advertising Challenge.
#   dlrm train criteo-kaggle data.train=train.txt
data: # six days for training, and the halves of the seventh
  train_rows: [0, 6/7]
  test_rows: [6/7, 13/14]
  valid_rows: [13/14, end]

model:
  embedding_dim: 16
  bottom_mlp: [512, 256, 64, 16]
  top_mlp: [512, 256]
  loss: bce
  initializer: dlrm

embedding:
  initializer: sqrt_rows
  tables:
    C1: {rows: 1460}
    C2: {rows: 583}
    C3: {rows: 10131227}
    C4: {rows: 2202608}
    C5: {rows: 305}
    C6: {rows: 24}
    C7: {rows: 12517}
    C8: {rows: 633}
    C9: {rows: 3}
    C10: {rows: 93145}
    C11: {rows: 5683}
    C12: {rows: 8351593}
    C13: {rows: 3194}
    C14: {rows: 27}
    C15: {rows: 14992}
    C16: {rows: 5461306}
    C17: {rows: 10}
    C18: {rows: 5652}
    C19: {rows: 2173}
    C20: {rows: 4}
    C21: {rows: 7046547}
    C22: {rows: 18}
    C23: {rows: 15}
    C24: {rows: 286181}
    C25: {rows: 105}
    C26: {rows: 142572}

optimizer:
  name: sgd
  lr: 0.1

train:
  batch_size: 128
  eval_every: 16384
  log_every: 1024

output: runs/criteo-kaggle
