# A bidirectional LSTM.
defaults: [base/sequence, _self_]
name: bilstm
network:
  _target_: homeact.nets.lstm.build_lstm
  width: 64
  layers: 1
  bidirectional: true
