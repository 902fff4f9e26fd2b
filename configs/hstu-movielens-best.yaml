# HSTU on MovieLens-1M, tuned on the validation items.
#   dlrm train hstu-movielens-best data.train=sequences.csv
extends: hstu-movielens

model:
  embedding_dim: 64
  sampling: none

output: runs/hstu-movielens-best
