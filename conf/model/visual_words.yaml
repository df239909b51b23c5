# The still_images paper's bag of visual features. It needs perception.thumbnail_size.
defaults: [base/estimator, _self_]
name: visual_words
streams: [sift_patches]
summary: vector
steps:
  words: {_target_: homeact.models.preprocessing.bag_of_words.BagOfVisualWords, count: 300}
estimator:
  _target_: sklearn.svm.SVC
  C: 3.0
  gamma: scale
space:
  steps.words.count: [100, 300, 1000]
  estimator.C: [1.0, 3.0, 10.0]
