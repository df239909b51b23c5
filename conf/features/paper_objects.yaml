# The pose_objects paper's 342 object values.
defaults: [default, _self_]
name: paper_objects
view_scores: false
streams: [paper_objects]
valid_only: true
