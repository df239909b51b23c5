# Pose features only.
defaults: [default, _self_]
name: pose
streams: [joints, bones, distances, directions, covariance, trajectories, motion, arms, patterns, postures, gestures, joint_bands, visibility, box]
