# Streams that the data lacks are skipped.
name: default
streams: [joints, bones, distances, directions, covariance, trajectories, motion, arms, patterns, postures, gestures, joint_bands, visibility, box, objects, appearance, channels, channel_bands]
summary: vector
valid_only: false
view_scores: true # lightgbm reads the kernel heads' class scores in place of the features
steps:
  scale: {_target_: homeact.models.preprocessing.transforms.Scaler}
