"""Dataset loading, splitting, windowing and augmentation, and the Lightning datamodule."""
