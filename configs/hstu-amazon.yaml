# HSTU on Amazon's reviews, such as those of Beauty.
#   dlrm train hstu-amazon data.train=sequences.csv
extends: hstu-movielens

model:
  embedding_dim: 64
  heads: 2
  max_length: 50
  dropout: 0.5

train:
  epochs: 40

output: runs/hstu-amazon
