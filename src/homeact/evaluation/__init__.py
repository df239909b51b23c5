"""Metrics for held-out predictions, segments and area maps, and the ranking of runs."""
