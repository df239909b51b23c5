# @package model
# An estimator with scikit-learn's interface, on standardized feature vectors.
_target_: homeact.models.tabular.Tabular
streams: ${features.streams}
summary: ${features.summary}
augmentation_count: 1
bootstrap: false
seed: ${seed}
