# The batches of networks.
name: default
_target_: homeact.data.datamodule.WindowDataModule
batch_size: ${oc.select:model.training_defaults.batch_size,32} # summed over all devices
augmentation_count: ${oc.select:model.training_defaults.augmentation_count,8} # versions of each window, including the original
validation_fraction: 0.2 # in whole groups; held out only if a callback or logger uses validation
num_workers: 0
pin_memory: false
