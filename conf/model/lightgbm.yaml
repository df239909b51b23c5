# The pose_objects paper's rate, leaves and trees. The column sampling and coarse bins are ours, for speed.
defaults: [base/tabular, _self_]
name: lightgbm
view_scores: ${oc.select:features.view_scores,false}
estimator:
  _target_: lightgbm.LGBMClassifier
  n_estimators: 100
  learning_rate: 0.1
  num_leaves: 31
  min_child_samples: 10
  colsample_bytree: 0.05
  max_bin: 31
  n_jobs: 1
  verbose: -1
space:
  estimator.num_leaves: [7, 15, 31]
  estimator.learning_rate: [0.05, 0.1, 0.2]
  estimator.min_child_samples: [5, 10, 20]
  estimator.colsample_bytree: [0.05, 0.1, 0.3]
