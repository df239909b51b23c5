# Finds the best number of epochs on held-out groups, then trains that long on all windows.
defaults:
  - default
  - _self_
name: early_stopping
early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: val/loss
  mode: min
  patience: 8
best_checkpoint:
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  monitor: ${..early_stopping.monitor}
  mode: ${..early_stopping.mode}
  filename: best
  enable_version_counter: false
