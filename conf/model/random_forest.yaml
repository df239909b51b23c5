# A random forest.
defaults: [base/tabular, _self_]
name: random_forest
estimator:
  _target_: sklearn.ensemble.RandomForestClassifier
  n_estimators: 100
  criterion: gini
  max_features: sqrt
space:
  estimator.criterion: [gini, entropy]
  estimator.max_features: [sqrt, log2]
