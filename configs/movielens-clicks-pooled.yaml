# movielens-clicks with the mean of the user's earlier clicks, in the table of the items.
extends: movielens-clicks

data:
  bags: [history]

embedding:
  tables:
    item: {columns: [item, history], pooling: mean}

output: runs/movielens-clicks-pooled
