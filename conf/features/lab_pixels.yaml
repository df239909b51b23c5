# The still_images paper's LAB pixels.
defaults: [default, _self_]
name: lab_pixels
view_scores: false
streams: [lab_pixels]
