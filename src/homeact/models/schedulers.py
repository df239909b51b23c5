"""Learning rate schedules."""

import math

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR


def build_cosine_schedule(
    optimizer: Optimizer, total_steps: float, warmup_fraction: float = 0.1
) -> LambdaLR:
    """Build a linear warm-up followed by a cosine decay to 0.

    Args:
        optimizer: The optimizer whose learning rates are scaled.
        total_steps: The number of optimizer steps. If it is unbounded, the rate is constant.
        warmup_fraction: The fraction of the steps that the warm-up takes.
    """

    def compute_lr_factor(step: int) -> float:
        if not 0 < total_steps < math.inf:
            return 1.0
        warmup_factor = min(1, (step + 1) / max(1, warmup_fraction * total_steps))
        return warmup_factor * (1 + math.cos(math.pi * min(1, step / total_steps))) / 2

    return LambdaLR(optimizer, compute_lr_factor)
