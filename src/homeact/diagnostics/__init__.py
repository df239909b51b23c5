"""Dataset validation and label error detection for `homeact check`."""
