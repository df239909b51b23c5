# `homeact teach --help` describes each key.
defaults:
  - _self_
  - data: clips
  - areas: paper

bundle: ???
out: null
cache: datasets
overwrite: false
