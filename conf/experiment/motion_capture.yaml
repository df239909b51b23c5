# @package _global_
# The motion_capture paper: a vote of forests compared with other models. Its protocols are split=random_folds and
# split=leave_one_out.
defaults:
  - override /features: motion_capture
  - override /model: forest_vote
window:
  seconds: 4.0
  overlap: 0.75
entries:
  vote: {model: forest_vote}
  extra_trees: {model: extra_trees}
  naive_bayes: {model: naive_bayes}
  xgboost: {model: xgboost}
  lightgbm: {model: lightgbm}
  cnn1d: {model: cnn1d}
  lstm: {model: lstm}
  bilstm: {model: bilstm}
  encoder_decoder: {model: encoder_decoder}
  tcn: {model: tcn}
