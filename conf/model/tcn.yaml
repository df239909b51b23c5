# A temporal convolutional network.
defaults: [base/sequence, _self_]
name: tcn
network:
  _target_: homeact.nets.cnn1d.build_tcn
  width: 64
  layers: 3
