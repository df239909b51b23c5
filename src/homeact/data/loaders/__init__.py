"""Loaders that build a Dataset for each `data=` option."""
