# @package model
# A late fusion of towers on feature sequences and of linear heads on feature vectors.
defaults: [neural, _self_]
forms:
  default: [sequence]
  joints: &both [sequence, vector]
  bones: *both
  distances: *both
  motion: *both
  arms: *both
  box: *both
  directions: &vector [vector]
  covariance: *vector
  trajectories: *vector
  patterns: *vector
  postures: *vector
  gestures: *vector
  joint_bands: *vector
  objects: *vector
  appearance: [scene, person, change, max, std]
training_defaults: {lr: 0.003, max_epochs: 20, augmentation_count: 8}
network:
  dropout: 0.3
space:
  network.width: [32, 64, 128]
  network.dropout: [0.1, 0.3, 0.5]
