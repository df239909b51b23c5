# Extremely randomized trees: the fast tree baseline.
defaults: [base/tabular, _self_]
name: extra_trees
estimator:
  _target_: sklearn.ensemble.ExtraTreesClassifier
  n_estimators: 200
  max_features: sqrt
  min_samples_leaf: 1
space:
  estimator.max_features: [sqrt, log2, 0.1]
  estimator.min_samples_leaf: [1, 2, 4]
