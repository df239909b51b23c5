# @package _global_
# An ensemble with SigLIP 2 features. For videos and images it downloads SigLIP 2.
defaults:
  - override /model: accurate

perception:
  encoders: [siglip2]
trainer:
  max_epochs: 40
