data: &a
  train: [*a]
