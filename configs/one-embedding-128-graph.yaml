# The first of OneEmbedding's four tests: the Terabyte model with one embedding of width 128, in
# graph mode. The optimizer and the batch suit data of up to a few million rows.
#   dlrm train one-embedding-128-graph data.train=train.h5 data.valid=valid.h5
model:
  embedding_dim: 128
  bottom_mlp: [512, 256, 128]
  top_mlp: [1024, 1024, 512, 256]
  loss: bce

embedding:
  min_count: 10

optimizer:
  lr: 0.005
  warmup_steps: 50

train:
  batch_size: 512
  mode: graph

output: runs/one-embedding-128-graph
