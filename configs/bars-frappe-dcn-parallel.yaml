# DCNv2 of the BARS benchmark (FuxiCTR) on Frappe_x1.
#   dlrm train bars-frappe-dcn-parallel data.train=train.csv data.valid=valid.csv data.test=test.csv
extends: bars-frappe-fm

model:
  name: dcn_parallel
  cross_layers: 4
  top_mlp: [400, 400, 400]
  batch_norm: true
  dropout: 0.4

embedding:
  l2: 0.05

output: runs/bars-frappe-dcn-parallel
