name: sgd
_target_: torch.optim.SGD
lr: 0.02
momentum: 0.9
nesterov: true
weight_decay: 0.0005
