"""Conversion of label files and label directories to consistent dataset items."""
