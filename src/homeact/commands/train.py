"""`homeact train`."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from homeact.config import ConfigOption, command

if TYPE_CHECKING:
    from homeact.training.run import Run


@command
def train(
    data: ConfigOption = "simulated",
    out: str | Path | None = None,
    model: ConfigOption = "kernel",
    features: ConfigOption = "default",
    split: ConfigOption = "grouped",
    experiment: ConfigOption = None,
    perception: ConfigOption = "fast",
    window: ConfigOption = "default",
    trainer: ConfigOption = "default",
    areas: ConfigOption = "paper",
    tune: int = 0,
    folds: str = "all",
    explain: bool = True,
    seed: int = 0,
    cache: str | Path = "datasets",
    overwrite: bool = False,
    datamodule: ConfigOption = "default",
    optimizer: ConfigOption = "adamw",
    scheduler: ConfigOption = "cosine",
    loss: ConfigOption = "cross_entropy",
    callbacks: ConfigOption = "default",
    logger: ConfigOption = "none",
    ckpt_path: str | Path | None = None,
    precision: float = 0.6,
    unlabeled_negatives: bool = True,
) -> "Run | None":
    """Cross-validate a model on held-out groups, fit the final model, and write a report.

    Repeating the command resumes an interrupted run. A setting that the model would ignore is an
    error.

    Args:
        data: The dataset. From Python, also the path of a directory or table of clips.
        out: The output directory. By default, a new one in checkpoints/.
        model: The classifier.
        features: The feature streams that the model reads.
        split: How items are divided into folds.
        experiment: A preset that sets several of these groups.
        perception: The pose, object and appearance extraction settings.
        window: The length and sampling of windows.
        trainer: The Lightning Trainer arguments of neural models.
        areas: The area type of each action.
        tune: The number of settings from the model's `space` to try inside each fold.
        folds: `all`; `tuning`, for inner folds that exclude the first test fold; or `first`.
        explain: Whether to measure stream ablations and accuracy by training set size.
        seed: The random seed.
        cache: The directory of extracted recordings and of interrupted runs' progress.
        overwrite: Whether to replace an earlier run in `out`.
        datamodule: A network's batching and augmentation.
        optimizer: A network's optimizer.
        scheduler: A network's learning rate schedule.
        loss: A network's loss function.
        callbacks: A network's Lightning callbacks.
        logger: A network's Lightning logger.
        ckpt_path: A checkpoint from which a network is fine-tuned.
        precision: The minimum fraction of a class's time that is correct, below 1. It sets
            each class's threshold on held-out groups.
        unlabeled_negatives: Whether unlabeled time in files with spans gives negative examples.

    Returns:
        The run's `folder`, `metrics` and `predictions`. None with `trainer.fast_dev_run`.
    """
    settings = dict(locals())
    from homeact.reporting.run_report import print_summary
    from homeact.training.data_cache import DataCache
    from homeact.training.distributed import is_ddp_worker
    from homeact.training.fast_dev_run import run_fast_dev
    from homeact.training.run import run_ddp_worker, run_training
    from homeact.training.run_config import RunConfig

    run_config = RunConfig.from_mapping(settings)
    if run_config.trainer.get("fast_dev_run"):
        run_fast_dev(run_config, DataCache())
        return None
    if is_ddp_worker(run_config.trainer):
        # This process is a relaunch of the caller's program, and only rank 0 may continue it.
        logging.getLogger("homeact").setLevel(logging.CRITICAL)
        run_ddp_worker(run_config, DataCache())
        sys.exit()
    run = run_training(run_config, DataCache())
    print_summary(run.metrics, run.folder)
    return run
