"""The data structures that every layer shares: recordings, skeletons, boxes and windows."""
