# A biased matrix factorisation of MovieLens-1M's ratings: a factorization machine of two columns.
#   dlrm train movielens-ratings data.train=train.csv data.test=test.csv
data:
  label: rating
  dense: []
  sparse: [user, item]

model:
  name: fm
  embedding_dim: 64
  loss: mse

embedding:
  initializer: normal
  scale: 0.01
  l2: 6.0e-5

optimizer:
  name: adam
  lr: 0.01
  decay_steps: 2000

train:
  batch_size: 8192
  steps: 2000 # 18 epochs

output: runs/movielens-ratings
