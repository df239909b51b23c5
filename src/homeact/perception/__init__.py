"""Extracts Recordings from frames by detection, pose estimation and tracking, and caches them."""
