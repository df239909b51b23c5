# The pose_objects paper's gradient boosting (rate 0.1, depth 3, 100 trees), run on LightGBM's histograms.
defaults: [base/tabular, _self_]
name: gradient_boosting
estimator:
  _target_: lightgbm.LGBMClassifier
  n_estimators: 100
  learning_rate: 0.1
  max_depth: 3
  num_leaves: 8
  min_child_samples: 3
  colsample_bytree: 0.05
  max_bin: 31
  n_jobs: 1
  verbose: -1
space:
  estimator.max_depth: [2, 3]
  estimator.learning_rate: [0.05, 0.1, 0.2]
  estimator.colsample_bytree: [0.05, 0.1, 0.3]
