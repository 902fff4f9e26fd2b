# DeepFM of the BARS benchmark (FuxiCTR) on Frappe_x1.
#   dlrm train bars-frappe-deepfm data.train=train.csv data.valid=valid.csv data.test=test.csv
extends: bars-frappe-fm

model:
  name: deepfm
  top_mlp: [400, 400, 400]
  batch_norm: true
  dropout: 0.2

embedding:
  l2: 0.05

output: runs/bars-frappe-deepfm
