name: tensorboard
_target_: pytorch_lightning.loggers.TensorBoardLogger
save_dir: ${trainer.log_folder}
