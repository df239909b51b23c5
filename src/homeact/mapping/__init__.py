"""Semantic mapping: named areas on an occupancy grid, from the positions of actions."""
