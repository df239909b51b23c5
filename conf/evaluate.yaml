# `homeact evaluate --help` describes each key.
defaults:
  - _self_
  - data: clips

run: ???
out: null
cache: datasets
overwrite: false
