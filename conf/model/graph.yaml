# A compact graph network for any skeleton.
defaults: [base/sequence, _self_]
name: graph
network:
  _target_: homeact.nets.gcn.build_graph_network
  width: 24
  layers: 2
