# @package _global_
# The phone_sensors paper: eight models and four ensembles. Its protocol is split=leaky_oversampled, and tune=N its
# tuning. The settings are ours, chosen on the training subjects.
defaults:
  - override /data: uci_har
  - override /features: phone_sensors
  - override /model: phone_stacking
entries:
  svc: {model: &svc {name: svm, estimator: {C: 10.0, gamma: scale}}}
  linear_svc: {model: linear_svm}
  nu_svc: {model: &nu {name: nu_svm, estimator: {nu: 0.02}}}
  adaboost: {model: adaboost}
  xgboost: {model: &xgb {name: xgboost, estimator: {colsample_bytree: 0.3}}}
  gradient_boosting: {model: {name: gradient_boosting, estimator: {colsample_bytree: 0.3}}}
  lightgbm: {model: &lgb {name: lightgbm, estimator: {colsample_bytree: 0.3}}}
  extra_trees: {model: &trees {name: extra_trees, estimator: {n_estimators: 100}}}
  stacking: {model: phone_stacking}
  voting: {model: {name: voting, members: [*svc, linear_svm, *nu, *xgb, *lgb]}}
  blending: {model: {name: blending, members: [linear_svm, *nu, *lgb, *xgb, *trees]}}
  averaging: {model: {name: averaging, members: [*svc, *nu, *lgb, *xgb]}}
  # Not in the paper: all 561 features, without its preprocessing.
  all_features_whitened:
    model: {name: product, members: [discriminant, {name: svm, estimator: {C: 3.0, gamma: 1.0}}]}
    features:
      name: default
      steps:
        scale: {_target_: homeact.models.preprocessing.transforms.Scaler, min_max: true}
        whiten: {_target_: homeact.models.preprocessing.transforms.WithinClassWhitener}
  all_features_product:
    model: {name: product, inner_folds: 0, members: [discriminant, linear_svm, *svc, lightgbm]}
    features:
      name: default
      steps:
        scale: {_target_: homeact.models.preprocessing.transforms.Scaler, min_max: true}
