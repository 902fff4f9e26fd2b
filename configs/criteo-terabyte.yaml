# The Terabyte DLRM of OneEmbedding and of NVIDIA's MLPerf v1 entry. Its target is an AUC of 0.8025.
#   dlrm train criteo-terabyte 'data.train=days-0-to-22/*.h5' data.valid=day_23.h5 \
#     'data.valid_rows=[0,89137319]'
# The tables take 89.5 GiB. On one GPU, add embedding.store=host or embedding.row_type=bf16.
model:
  embedding_dim: 128
  bottom_mlp: [512, 256, 128]
  top_mlp: [1024, 1024, 512, 256]
  loss: bce
  initializer: dlrm

embedding:
  modulus: 40000000
  initializer: sqrt_rows
  tables:
    C1: {rows: 39884406}
    C2: {rows: 39043}
    C3: {rows: 17289}
    C4: {rows: 7420}
    C5: {rows: 20263}
    C6: {rows: 3}
    C7: {rows: 7120}
    C8: {rows: 1543}
    C9: {rows: 63}
    C10: {rows: 38532951}
    C11: {rows: 2953546}
    C12: {rows: 403346}
    C13: {rows: 10}
    C14: {rows: 2208}
    C15: {rows: 11938}
    C16: {rows: 155}
    C17: {rows: 4}
    C18: {rows: 976}
    C19: {rows: 14}
    C20: {rows: 39979771}
    C21: {rows: 25641295}
    C22: {rows: 39664984}
    C23: {rows: 585935}
    C24: {rows: 12972}
    C25: {rows: 108}
    C26: {rows: 36}

optimizer:
  name: sgd
  lr: 24
  warmup_steps: 2750
  decay_start: 49315
  decay_steps: 27772

train:
  batch_size: 55296
  steps: 75000
  eval_every: 7500
  checkpoint_every: end

output: runs/criteo-terabyte
