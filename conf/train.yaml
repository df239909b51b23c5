# `homeact train --help` describes each key.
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
  - areas: paper
  - experiment: null # last, so that it overrides every other group

out: null
tune: 0
folds: all
explain: true
seed: 0
cache: datasets
overwrite: false
ckpt_path: null
precision: 0.6
unlabeled_negatives: true
