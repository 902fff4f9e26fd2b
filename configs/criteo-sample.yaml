# A small DLRM for a sample of Criteo's logs, of about 100,000 rows.
#   dlrm train criteo-sample data.train=train.tsv.gz data.valid=valid.tsv.gz data.test=test.tsv.gz
embedding:
  min_count: 10 # without it, the second epoch learns the rare ids by heart

train:
  epochs: 2
  eval_every: 115

output: runs/criteo-sample
