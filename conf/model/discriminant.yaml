# Linear discriminant analysis: fast, and accurate on many correlated sensor features.
defaults: [base/estimator, _self_]
name: discriminant
max_features: 600 # wider feature vectors are reduced by PCA, for speed
estimator:
  _target_: sklearn.discriminant_analysis.LinearDiscriminantAnalysis
  solver: lsqr
  shrinkage: 0.001
space:
  estimator.shrinkage: [0.0001, 0.001, 0.01, 0.1]
