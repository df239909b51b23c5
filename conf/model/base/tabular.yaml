# @package model
# An estimator with the preprocessing steps of the `features` group.
defaults: [estimator, _self_]
steps: ${features.steps}
