# `homeact check --help` describes each key.
defaults:
  - _self_
  - data: simulated
  - perception: fast
  - window: default
  - split: grouped
  - model: kernel
  - features: default
  - datamodule: default
  - optimizer: adamw
  - scheduler: cosine
  - loss: cross_entropy
  - callbacks: default
  - logger: none
  - trainer: default

out: null
seed: 0
cache: datasets
overwrite: false
ckpt_path: null
