# The motion_capture paper's majority vote of four random forests and extra trees. The forests' settings are ours.
defaults: [base/ensemble, _self_]
name: forest_vote
members:
  - {name: random_forest, estimator: {criterion: gini, max_features: sqrt}}
  - {name: random_forest, estimator: {criterion: gini, max_features: log2}}
  - {name: random_forest, estimator: {criterion: entropy, max_features: sqrt}}
  - {name: random_forest, estimator: {criterion: entropy, max_features: log2}}
  - extra_trees
combiner:
  _target_: homeact.models.combiners.VotingCombiner
  hard: true
inner_folds: 0
