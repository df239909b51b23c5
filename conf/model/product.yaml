# A product of the members' probabilities, with weights learned on held-out groups.
defaults: [base/ensemble, _self_]
name: product
combiner:
  _target_: homeact.models.combiners.ProductCombiner
