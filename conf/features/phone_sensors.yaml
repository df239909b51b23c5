# The phone_sensors paper's preprocessing pipeline.
defaults: [default, _self_]
name: phone_sensors
view_scores: false
streams: [channels, channel_bands]
steps:
  scale: {min_max: true}
  pca: {_target_: homeact.models.preprocessing.transforms.PcaTransform, count: 120}
  oversample: {_target_: homeact.models.preprocessing.transforms.SmoteOversampler, edited: false}
  cluster: {_target_: homeact.models.preprocessing.transforms.KMeansClusterFeature, max_clusters: 6}
