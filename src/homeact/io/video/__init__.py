"""Decoding, sampling and encoding of videos, images and live streams."""
