# Gaussian naive Bayes.
defaults: [base/tabular, _self_]
name: naive_bayes
estimator:
  _target_: sklearn.naive_bayes.GaussianNB
  var_smoothing: 0.01
space:
  estimator.var_smoothing: [0.0001, 0.01, 0.1]
