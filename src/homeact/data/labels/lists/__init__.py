"""Readers of the label lists of public video datasets and of BORIS."""
