# The pose_objects paper's support vector machine, one-vs-one.
defaults: [base/tabular, _self_]
name: svm
max_features: 600 # wider feature vectors are reduced by PCA, for speed
estimator:
  _target_: sklearn.svm.SVC
  kernel: rbf
  gamma: 0.001
  C: 1.0
space:
  estimator.C: [1.0, 10.0, 100.0]
  estimator.gamma: [scale, 0.0001, 0.001, 0.01]
