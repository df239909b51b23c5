# The pose_objects paper's 558 values, with its validity rules for training examples.
defaults: [default, _self_]
name: paper
view_scores: false
streams: [paper_pose, paper_objects]
valid_only: true
