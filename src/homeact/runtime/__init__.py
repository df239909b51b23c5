"""Loads bundles and runs inference on files and live frames, without torch."""
