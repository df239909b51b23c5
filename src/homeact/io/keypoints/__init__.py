"""Readers of keypoint file formats, and the mapping of their joints and axes to a skeleton."""
