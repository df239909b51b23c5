"""Finds the files of a dataset that share a source video, a sequence or a scene."""
