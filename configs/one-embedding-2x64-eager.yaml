# OneEmbedding's test of two embeddings of width 64, concatenated, in eager mode.
extends: one-embedding-2x64-graph.yaml

train:
  mode: eager

output: runs/one-embedding-2x64-eager
