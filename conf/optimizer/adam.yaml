name: adam
_target_: torch.optim.Adam
lr: ${oc.select:model.training_defaults.lr,0.002}
weight_decay: 0.0
fused: true
