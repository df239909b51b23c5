# `homeact record --help` describes each key.
defaults:
  - _self_
  - data: clips
  - perception: fast

label: ???
source: 0
person: null
home: null
takes: null
seconds: 6.0
countdown: 3.0
keypoints_only: false
ca_file: null
