# The mean of the members' probabilities.
defaults: [base/ensemble, _self_]
name: averaging
combiner:
  _target_: homeact.models.combiners.VotingCombiner
  hard: false
inner_folds: 0
