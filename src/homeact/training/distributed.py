"""Detects distributed data parallel (DDP) training and the rank of this process."""

import os

from homeact.config import Config

RANK_VARIABLES = ("RANK", "SLURM_PROCID", "NODE_RANK", "LOCAL_RANK")
"""The environment variables that torchrun, Slurm and Lightning set."""


def is_distributed(trainer_config: Config) -> bool:
    """Return whether `trainer_config` requests more than one device or node."""
    devices = trainer_config["devices"]
    device_count = len(devices) if isinstance(devices, list) else devices
    return device_count != 1 or trainer_config["num_nodes"] != 1


def is_ddp_worker(trainer_config: Config) -> bool:
    """Return whether `trainer_config` is distributed and this process has a rank above 0."""
    return is_distributed(trainer_config) and any(
        int(os.environ.get(name) or 0) > 0 for name in RANK_VARIABLES
    )
