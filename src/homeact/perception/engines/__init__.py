"""Model weights, their conversion, and the OpenVINO and PyTorch inference engines."""
