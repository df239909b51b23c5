"""Conversion of keypoint and sensor files to Recordings."""
