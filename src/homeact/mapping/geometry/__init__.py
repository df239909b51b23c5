"""Camera models, transforms, floor plans and monocular localization."""
