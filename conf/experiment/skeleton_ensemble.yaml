# @package _global_
# The skeleton_ensemble paper: a weighted vote compared with its members. data.by_room=true gives CAD-60's standard protocol.
defaults:
  - override /data: cad60
  - override /features: skeleton_ensemble
  - override /model: skeleton_vote
entries:
  vote: {model: skeleton_vote}
  svm: {model: {name: svm, augmentation_count: 2, estimator: {C: 10.0, gamma: scale}}}
  knn: {model: {name: knn, augmentation_count: 2}}
  random_forest: {model: {name: random_forest, augmentation_count: 2, estimator: {n_estimators: 10}}}
