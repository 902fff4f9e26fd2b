# OneEmbedding's test of one embedding of width 128, in eager mode.
extends: one-embedding-128-graph.yaml

train:
  mode: eager

output: runs/one-embedding-128-eager
