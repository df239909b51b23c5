# A multilayer perceptron.
defaults: [base/sequence, _self_]
name: mlp
network:
  _target_: homeact.nets.mlp.mlp
  width: 64
