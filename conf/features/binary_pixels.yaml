# The still_images paper's binarized grayscale pixels.
defaults: [default, _self_]
name: binary_pixels
view_scores: false
streams: [binary_pixels]
