# @package model
# A network, trained with Lightning. A model's `training_defaults` (lr, weight_decay, batch_size,
# augmentation_count, max_epochs, label_smoothing) replace the defaults of the groups below.
_target_: homeact.models.lightning_classifier.LightningClassifier
_recursive_: false
streams: ${features.streams}
datamodule: ${datamodule}
optimizer: ${optimizer}
scheduler: ${scheduler}
loss: ${loss}
callbacks: ${callbacks}
logger: ${logger}
trainer: ${trainer}
ckpt_path: ${oc.select:ckpt_path,null}
refit: true # after a validated fit, train again on all windows
seed: ${seed}
space:
  optimizer.lr: [0.0005, 0.001, 0.002, 0.004]
  optimizer.weight_decay: [0.01, 0.05, 0.2]
