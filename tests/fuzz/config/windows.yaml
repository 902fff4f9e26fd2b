---
output: "\u2028\t\""
data:
  label: |
    a
  <<: {}
---
