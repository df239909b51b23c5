# Add one as +callbacks.NAME._target_=CLASS, and remove one as callbacks.NAME=null.
name: default
model_checkpoint: # an interrupted fit resumes from last.ckpt
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  filename: last
  every_n_epochs: 1
  save_on_train_epoch_end: true
  enable_version_counter: false
progress_bar: # shown in a terminal, or with +trainer.enable_progress_bar=true
  _target_: pytorch_lightning.callbacks.TQDMProgressBar
  refresh_rate: 10
