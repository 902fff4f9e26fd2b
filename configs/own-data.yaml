# A start for your own log: copy this file and name your columns. `dlrm inspect clicks.csv` proposes
# them, and `dlrm --keys` lists every key. As it stands, it takes Criteo's layout and our HDF5.
#   dlrm train own-data data.train=clicks.csv data.label=click 'data.sparse=[user,item]'
data:
  # train: clicks.csv         # a path, a glob or a list: CSV, TSV, Parquet, HDF5 and more
  valid_fraction: 0.1 # the last rows; or `valid: FILE`
  # test: later.csv           # scored once, by the best model
  # label: click
  # positive: "yes"           # unless labels are 0/1, -1/1 or true/false
  # dense: [price, age]       # numbers
  # sparse: [user, item]      # one id a row: any number or text
  # bags: [genres]            # any number of ids a row, as in drama|comedy
  dense_transform: log1p # for counts and prices; for signed values, `none`
  standardize: true

model:
  embedding_dim: 16
  top_mlp: [256, 128]

embedding:
  min_count: 5 # rarer ids share a row, which also serves the ids that training never met
  # store: host               # for tables larger than the GPU; `dlrm plan` tells
  # tables:
  #   item: {columns: [item, history]}   # columns with the same kind of ids

optimizer:
  name: adagrad
  lr: 0.01

train:
  batch_size: 256 # on a GPU with millions of rows, 4096 or more is much faster
  epochs: 10
  patience: 2 # ends the run after two epochs without a better model

output: runs/own-data
