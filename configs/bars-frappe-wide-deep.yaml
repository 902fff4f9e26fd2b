# Wide & Deep of the BARS benchmark (FuxiCTR) on Frappe_x1.
#   dlrm train bars-frappe-wide-deep data.train=train.csv data.valid=valid.csv data.test=test.csv
extends: bars-frappe-fm

model:
  name: wide_deep
  top_mlp: [400, 400, 400]
  batch_norm: true
  dropout: 0.6

embedding:
  l2: 0.1

output: runs/bars-frappe-wide-deep
