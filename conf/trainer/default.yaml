# Arguments of Lightning's Trainer, for networks. Add others as +trainer.KEY=VALUE.
name: default
max_epochs: ${oc.select:model.training_defaults.max_epochs,25}
accelerator: auto
devices: 1
num_nodes: 1
strategy: auto
precision: 32-true # or bf16-mixed, 16-mixed
logger: null # csv or tensorboard, the same as logger=
log_folder: outputs/logs
