# @package _global_
# The pose_objects paper: five models on objects, pose and both. split=paper is its protocol, and tune=N its search.
defaults:
  - override /features: paper
  - override /model: lightgbm
entries:
  lightgbm-objects: {model: lightgbm, features: paper_objects}
  lightgbm-pose: {model: lightgbm, features: paper_pose}
  lightgbm-both: {model: lightgbm, features: paper}
  gradient_boosting-objects: {model: gradient_boosting, features: paper_objects}
  gradient_boosting-pose: {model: gradient_boosting, features: paper_pose}
  gradient_boosting-both: {model: gradient_boosting, features: paper}
  xgboost-objects: {model: xgboost, features: paper_objects}
  xgboost-pose: {model: xgboost, features: paper_pose}
  xgboost-both: {model: xgboost, features: paper}
  knn-objects: {model: knn, features: paper_objects}
  knn-pose: {model: knn, features: paper_pose}
  knn-both: {model: knn, features: paper}
  svm-objects: {model: svm, features: paper_objects}
  svm-pose: {model: svm, features: paper_pose}
  svm-both: {model: svm, features: paper}
