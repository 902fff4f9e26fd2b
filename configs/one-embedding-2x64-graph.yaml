# OneEmbedding's test of two embeddings of width 64, concatenated, in graph mode.
extends: one-embedding-128-graph.yaml

embedding:
  parts: [64, 64]

output: runs/one-embedding-2x64-graph
