"""Sources of frames with camera poses: bags, videos and simulated tours."""
