"""Renders recordings and predictions as overlays, previews and timelines."""
