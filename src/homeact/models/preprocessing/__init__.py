"""Fitted feature transforms, each with a NumPy and an ONNX implementation."""
