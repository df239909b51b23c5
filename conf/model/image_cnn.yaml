# A pretrained image network, fine-tuned. It needs perception.thumbnail_size.
defaults: [base/neural, _self_]
name: image_cnn
network:
  _target_: homeact.nets.image_classifier.ImageClassifier
  backbone: timm/resnet18.a1_in1k # or torchvision/alexnet, torchvision/vgg16
  pretrained: true
  frozen_fraction: 0.5
streams: [pixels]
training_defaults:
  lr: 0.001
  augmentation_count: 2
