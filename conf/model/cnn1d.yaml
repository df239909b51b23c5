# Strided convolutions along time.
defaults: [base/sequence, _self_]
name: cnn1d
network:
  _target_: homeact.nets.cnn1d.build_cnn1d
  width: 64
  layers: 2
