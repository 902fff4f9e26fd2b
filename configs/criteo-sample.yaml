# A small DLRM for a sample of Criteo's logs, of about 100,000 rows.
#   dlrm train criteo-sample data.train=train.tsv.gz data.valid=valid.tsv.gz data.test=test.tsv.gz
data:
  standardize: true

embedding:
  min_count: 3

optimizer:
  lr: 0.02

train:
  epochs: 1 # a second one learns the rare ids by heart
  eval_every: 115

output: runs/criteo-sample
