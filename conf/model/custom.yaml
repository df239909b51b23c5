# Your own network: model.network._target_=MODULE.CLASS. See docs/lightning.md.
defaults:
  - base/neural
  - _self_
name: custom
network:
  _target_: ???
