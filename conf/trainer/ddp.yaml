# One process for each GPU. On CPUs, set trainer.devices to the number of processes.
defaults:
  - default
  - _self_
name: ddp
strategy: ddp
devices: auto
