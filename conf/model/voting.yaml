# A majority vote. With inner folds, members are weighted by their precision.
defaults: [base/ensemble, _self_]
name: voting
combiner:
  _target_: homeact.models.combiners.VotingCombiner
  hard: true
inner_folds: 0
