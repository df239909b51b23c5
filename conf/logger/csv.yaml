name: csv
_target_: pytorch_lightning.loggers.CSVLogger
save_dir: ${trainer.log_folder}
