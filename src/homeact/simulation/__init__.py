"""Simulated people, homes and detections."""
