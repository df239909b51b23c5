# The pose_objects paper's 100 trees. The column sampling and coarse bins are ours, for speed.
defaults: [base/tabular, _self_]
name: xgboost
estimator:
  _target_: xgboost.XGBClassifier
  n_estimators: 100
  learning_rate: 0.3
  max_depth: 6
  colsample_bytree: 0.05
  max_bin: 32
  base_score: 0.5 # the ONNX converter misreads an estimated base_score
  n_jobs: 1
space:
  estimator.max_depth: [3, 6]
  estimator.learning_rate: [0.1, 0.3]
  estimator.colsample_bytree: [0.05, 0.1, 0.3]
