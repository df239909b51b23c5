"""The callbacks that homeact adds to Lightning's."""

from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

MIN_MULTITHREADED_PARAMETERS = 5_000_000
METRIC_BY_CURVE_KEY = {
    "training": "train/loss",
    "validation": "val/loss",
    "accuracy": "val/accuracy",
}


class ThreadLimit(Callback):
    """Runs a small network on one torch thread, and restores the thread count afterwards.

    Its operations are too short to gain from more threads, which busy-wait between operations and
    slow a fit by orders of magnitude when other processes use the same cores.
    """

    _previous_count: int | None = None

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Limit the threads if `pl_module` is small. `trainer` is unused."""
        if self._previous_count is None and is_small_network(pl_module):
            self._previous_count = torch.get_num_threads()
            torch.set_num_threads(1)

    on_validation_start = on_test_start = on_predict_start = on_fit_start

    def teardown(self, *_: Any, **__: Any) -> None:
        """Restore the thread count."""
        if self._previous_count is not None:
            torch.set_num_threads(self._previous_count)
            self._previous_count = None

    on_exception = teardown


class EpochSeed(Callback):
    """Seeds torch from `seed`, the epoch and the rank, so that resuming repeats the dropout."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Seed the current epoch of `trainer`. `pl_module` is unused."""
        torch.manual_seed(hash((self.seed, trainer.current_epoch, trainer.global_rank)))


class LearningCurve(Callback):
    """Collects the logged losses for the report.

    Attributes:
        rows: For each epoch, the latest value of each metric in METRIC_BY_CURVE_KEY.
    """

    def __init__(self) -> None:
        self.rows: list[dict[str, float]] = []

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Append the metrics of `trainer`. `pl_module` is unused."""
        metrics = trainer.callback_metrics
        self.rows.append(
            {
                key: float(metrics[name])
                for key, name in METRIC_BY_CURVE_KEY.items()
                if name in metrics
            }
        )

    def state_dict(self) -> dict[str, Any]:
        """Return the rows, for a checkpoint."""
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore the rows from `state_dict`."""
        self.rows = state_dict["rows"]


def is_small_network(network: torch.nn.Module) -> bool:
    """Return whether `network` has too few parameters to gain from several threads."""
    return sum(map(torch.numel, network.parameters())) < MIN_MULTITHREADED_PARAMETERS
