# movielens-clicks with DIN's attention over the user's earlier clicks.
extends: movielens-clicks

data:
  bags: [history]

model:
  attention: {history: item}
  attention_mlp: [32, 16]
  max_length: 20

output: runs/movielens-clicks-din
