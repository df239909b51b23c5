# `homeact doctor --help` describes each key.
defaults:
  - _self_
  - perception: fast

source: null
