# A support vector machine that bounds its fraction of margin errors.
defaults: [base/tabular, _self_]
name: nu_svm
max_features: 600 # wider feature vectors are reduced by PCA, for speed
estimator:
  _target_: sklearn.svm.NuSVC
  nu: 0.5
  gamma: scale
space:
  estimator.nu: [0.02, 0.05, 0.1, 0.5]
