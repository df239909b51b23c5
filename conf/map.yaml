# `homeact map --help` describes each key.
defaults:
  - _self_
  - areas: none

bundle: null
source: null
map: null
out: null
keep_out: null
speed: null
pose: null
poses: null
mount: null
calibration: null
fov_degrees: null
recorded: null
image_topic: null
info_topic: null
depth_topic: null
pose_topic: null
map_frame: null
robot_frame: null
axes: auto
max_gap_seconds: 2.0
half_life_days: null
min_seconds: null
min_share: null
robot_radius: null
seed: 0
overwrite: false
actions: null
floor_points: null
min_visits: null
cache: datasets
