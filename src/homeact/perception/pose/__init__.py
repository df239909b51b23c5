"""Pose estimation and keypoint smoothing."""
