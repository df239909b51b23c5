# Logistic regression: a linear probe.
defaults: [base/tabular, _self_]
name: logistic
estimator:
  _target_: sklearn.linear_model.LogisticRegression
  C: 0.1
  max_iter: 1000
space:
  estimator.C: [0.001, 0.01, 0.1, 1.0]
