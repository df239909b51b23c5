"""Causal multi-person tracking."""
