# An LSTM encoder and decoder.
defaults: [base/sequence, _self_]
name: encoder_decoder
network:
  _target_: homeact.nets.lstm.build_encoder_decoder
  width: 64
