# FinalMLP of the BARS benchmark (FuxiCTR) on Frappe_x1.
#   dlrm train bars-frappe-finalmlp data.train=train.csv data.valid=valid.csv data.test=test.csv
extends: bars-frappe-fm

model:
  name: finalmlp
  top_mlp: [400]
  second_mlp: [100]
  heads: 5
  gate_mlp: [400]
  gate_columns: [user]
  second_gate_columns: [item]
  batch_norm: true
  dropout: 0.4

embedding:
  l2: 0.05

output: runs/bars-frappe-finalmlp
