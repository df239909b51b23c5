# @package model
# An ensemble. A member is a `model` option's name, or {name: ..., KEY: VALUE}.
_target_: homeact.models.ensemble.Ensemble
members: [kernel, extra_trees, lightgbm]
inner_folds: 3
seed: ${seed}
