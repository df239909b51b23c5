# Your own loss: loss._target_=MODULE.CLASS. For a function, add +loss._partial_=true.
name: custom
_target_: ???
