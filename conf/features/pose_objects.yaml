# Pose and object features, without appearance.
defaults: [default, _self_]
name: pose_objects
streams: [joints, bones, distances, directions, covariance, trajectories, motion, arms, patterns, postures, gestures, joint_bands, visibility, box, objects]
