"""Stateless NumPy functions that compute model inputs from a batch of `n` windows."""
