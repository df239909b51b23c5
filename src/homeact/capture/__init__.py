"""Recording of labeled clips from a camera, a stream or a video file."""
