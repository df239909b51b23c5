"""Cross-validation, training runs and comparisons of runs."""
