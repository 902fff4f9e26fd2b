# FinalNet of the BARS benchmark (FuxiCTR) on Frappe_x1.
#   dlrm train bars-frappe-finalnet data.train=train.csv data.valid=valid.csv data.test=test.csv
extends: bars-frappe-fm

model:
  name: finalnet
  top_mlp: [400, 400]
  second_mlp: [400]
  batch_norm: true
  dropout: 0.1

embedding:
  l2: 0.1

output: runs/bars-frappe-finalnet
