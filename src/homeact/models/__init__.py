"""The `Classifier` protocol, its implementations and their conversion to ONNX."""
