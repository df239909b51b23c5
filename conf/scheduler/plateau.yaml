name: plateau
_target_: torch.optim.lr_scheduler.ReduceLROnPlateau
factor: 0.5
patience: 2
interval: epoch
monitor: train/loss # the final fit has no validation set
