train.seed: 3
#= data.train=*.csv
#= data.test_rows=[0.5, end]
#= embedding.tables.a.b.rows=7
#= embedding.tables={"../x": {columns: [u]}}
#= optimizer.embedding.lr=2
#= train.steps=null
#= model.top_mlp=[]
