name: focal
_target_: homeact.models.losses.FocalLoss
gamma: 2.0
