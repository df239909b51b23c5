# @package _global_
# The still_images paper: four image classifiers. Its protocol is split=paper split.test_share=0.2.
defaults:
  - override /data: clips
  - override /model: image_cnn
perception:
  thumbnail_size: 128
trainer:
  max_epochs: 4
entries:
  cnn: {model: {}}
  visual_words: {model: visual_words}
  svm: {model: {name: svm, estimator: {gamma: scale}}, features: binary_pixels}
  knn: {model: knn, features: lab_pixels}
