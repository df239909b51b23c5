# The default: kernel ridge regression on each stream, with their weights learned on held-out groups.
name: kernel
_target_: homeact.models.kernel_fusion.KernelFusion
streams: ${features.streams}
summary: ${features.summary}
augmentation_count: 2 # the original and its horizontal flip; higher values add other augmentations
rank: 384
gamma: 1.0
ridge: 0.05
max_centers: 4096
seed: ${seed}
space:
  gamma: [0.25, 0.5, 1.0, 2.0]
  ridge: [0.01, 0.03, 0.1, 0.3]
