data:
  train: [a.h5, "b c.csv"]
  valid_fraction: 0.1
  train_rows: [0, 6/7]
  positive: "yes"
  dense: [price, age]
  sparse: &ids [user, item]
  bags: history
  id_format: {user: hex, item: auto}
  header: auto
model: {embedding_dim: 8, bottom_mlp: [1_024, 8], interaction: cross, classes: 2}
embedding:
  parts: [4, 4]
  exchange: int8
  tables:
    both: {columns: *ids, padding_id: -1, modulus: 1e6, initializer: normal}
optimizer:
  name: adam
  betas: [0.9, 0.99]
  embedding: {name: sgd, lr: 1e-3}
train: {steps: 0x10, eval_every: epoch, time_limit: 1h30m, timeout: "0:01:30", shuffle: no}
output: runs/a
