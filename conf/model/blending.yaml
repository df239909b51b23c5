# A meta-estimator trained on the members' probabilities for one holdout set.
defaults: [base/ensemble, _self_]
name: blending
combiner:
  _target_: homeact.models.combiners.StackingCombiner
  estimator: {_target_: sklearn.svm.SVC, C: 1.0}
inner_folds: 1
