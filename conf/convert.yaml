# `homeact convert --help` describes each key.
defaults:
  - _self_
  - data: clips
  - perception: fast

format: csv
cache: datasets
out: null
overwrite: false
