# `homeact extract --help` describes each key.
defaults:
  - _self_
  - data: clips
  - perception: fast

cache: datasets
out: null
overlay: false
shard: 0
shards: 1
overwrite: false
