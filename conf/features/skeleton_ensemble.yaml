# The skeleton_ensemble paper: statistical, spatial and temporal features, selected by Relief-F.
defaults: [default, _self_]
name: skeleton_ensemble
view_scores: false
streams: [joints, bones, distances, motion]
steps:
  select: {_target_: homeact.models.preprocessing.feature_selection.RankedFeatureSelector, by: [relief_f], count: 400}
