"""The implementation of `predict`: file and live sources, ground truth and output tables."""
