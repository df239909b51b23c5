# A linear support vector machine.
defaults: [base/tabular, _self_]
name: linear_svm
max_features: 600 # wider feature vectors are reduced by PCA, for speed
estimator:
  _target_: sklearn.svm.LinearSVC
  C: 1.0
space:
  estimator.C: [0.01, 0.1, 1.0, 10.0]
