"""Readers and writers of external file formats, and safe output to disk."""
