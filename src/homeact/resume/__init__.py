"""Keys that decide whether the saved state of an interrupted job is still valid."""
