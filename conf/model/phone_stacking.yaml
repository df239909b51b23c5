# The phone_sensors paper's stack of six models. Their settings, and the final estimator, are ours.
defaults: [base/ensemble, _self_]
name: phone_stacking
members:
  - {name: svm, estimator: {C: 10.0, gamma: scale}}
  - linear_svm
  - {name: nu_svm, estimator: {nu: 0.02}}
  - {name: xgboost, estimator: {colsample_bytree: 0.3}}
  - {name: lightgbm, estimator: {colsample_bytree: 0.3}}
  - {name: extra_trees, estimator: {n_estimators: 100}}
combiner:
  _target_: homeact.models.combiners.StackingCombiner
  estimator: {_target_: sklearn.linear_model.LogisticRegression, C: 10.0, max_iter: 1000}
