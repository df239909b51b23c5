name: cross_entropy
_target_: homeact.models.losses.CrossEntropyLoss
label_smoothing: ${oc.select:model.training_defaults.label_smoothing,0.1}
