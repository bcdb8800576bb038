_target_: sklearn.pipeline.Pipeline
steps:
  - [scale, {_target_: sklearn.preprocessing.StandardScaler}]
  - [model, {_target_: sklearn.linear_model.LogisticRegression}]
