"""Readers for ROS bags, image messages and occupancy grids. None of them requires ROS."""
