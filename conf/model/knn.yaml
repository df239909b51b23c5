# k-nearest neighbors.
defaults: [base/tabular, _self_]
name: knn
estimator:
  _target_: sklearn.neighbors.KNeighborsClassifier
  n_neighbors: 5
  algorithm: brute
space:
  estimator.n_neighbors: [1, 3, 5, 9, 15]
