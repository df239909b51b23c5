# A Lightning network: a kernel head on each stream, and a fusion layer trained on held-out groups.
defaults: [base/neural, _self_]
name: fusion
network:
  _target_: homeact.nets.kernel_fusion.KernelFusionNet
  rank: 384
  gamma: 1.0
  ridge: 0.05
  max_centers: 4096
forms:
  default: ["${features.summary}"]
  appearance: [scene, person, change, max, std]
training_defaults: {max_epochs: 10, augmentation_count: 2, label_smoothing: 0.0}
space:
  network.gamma: [0.25, 0.5, 1.0, 2.0]
  network.ridge: [0.01, 0.03, 0.1, 0.3]
