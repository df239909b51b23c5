# The pose_objects paper's 216 pose values.
defaults: [default, _self_]
name: paper_pose
view_scores: false
streams: [paper_pose]
valid_only: true
