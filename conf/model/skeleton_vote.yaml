# The skeleton_ensemble paper's bagged vote. Members train on flipped windows too, and are weighted by inner-fold precision.
defaults: [base/ensemble, _self_]
name: skeleton_vote
members:
  - {name: svm, augmentation_count: 2, bootstrap: true, estimator: {C: 10.0, gamma: scale}}
  - {name: knn, augmentation_count: 2, bootstrap: true}
  - {name: random_forest, augmentation_count: 2, bootstrap: true, estimator: {n_estimators: 10}}
combiner:
  _target_: homeact.models.combiners.VotingCombiner
  hard: true
