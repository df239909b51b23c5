# The motion_capture paper: statistics of positions, angles, distances and speeds; the best 396 are kept.
defaults: [default, _self_]
name: motion_capture
view_scores: false
streams: [joints, bones, distances, motion]
summary: statistics
steps:
  select: {_target_: homeact.models.preprocessing.feature_selection.RankedFeatureSelector, by: [impurity, chi_square], count: 396}
