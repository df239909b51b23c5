# The kernel model, the zero-shot classifier and two skeleton networks, weighted on held-out groups.
# A member whose streams the data lacks is skipped.
defaults: [base/ensemble, _self_]
name: accurate
members:
  - {name: kernel, rank: 512}
  - names
  - name: tcn
    streams: [joints, bones, distances, motion, arms]
    forms: &sequences {joints: [sequence], bones: [sequence], distances: [sequence], motion: [sequence], arms: [sequence]}
    datamodule: {augmentation_count: 16}
  - name: graph
    streams: [joints, bones, arms]
    forms: *sequences
    datamodule: {augmentation_count: 16}
combiner:
  _target_: homeact.models.combiners.ProductCombiner
inner_folds: 1
