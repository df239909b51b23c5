# A meta-estimator trained on the members' out-of-fold probabilities.
defaults: [base/ensemble, _self_]
name: stacking
combiner:
  _target_: homeact.models.combiners.StackingCombiner
  estimator: {_target_: sklearn.linear_model.LogisticRegression, C: 10.0, max_iter: 1000}
