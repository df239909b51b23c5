# AdaBoost on shallow trees, each split chosen from a sample of the columns.
defaults: [base/tabular, _self_]
name: adaboost
estimator:
  _target_: sklearn.ensemble.AdaBoostClassifier
  estimator: {_target_: sklearn.tree.DecisionTreeClassifier, max_depth: 3, max_features: sqrt}
  n_estimators: 50
  learning_rate: 1.0
space:
  estimator.learning_rate: [0.1, 0.5, 1.0]
