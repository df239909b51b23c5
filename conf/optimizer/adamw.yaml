name: adamw
_target_: torch.optim.AdamW
lr: ${oc.select:model.training_defaults.lr,0.002}
weight_decay: ${oc.select:model.training_defaults.weight_decay,0.05}
fused: true
