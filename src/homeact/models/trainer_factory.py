"""Construction of Lightning's Trainer from the `trainer`, `callbacks` and `logger` groups."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint, ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from pytorch_lightning.utilities.model_helpers import is_overridden

from homeact import config
from homeact.console import console, package_logger
from homeact.errors import HomeactError, import_extra
from homeact.models.checkpoint_file import AtomicCheckpointIO
from homeact.models.components import build_component

Config = Mapping[str, Any]

LOGGER_TARGETS = {
    "csv": "pytorch_lightning.loggers.CSVLogger",
    "tensorboard": "pytorch_lightning.loggers.TensorBoardLogger",
}
VALIDATION_HOOKS = [name for name in dir(Callback) if name.startswith("on_validation_")]
VALIDATION_SETTINGS = ("check_val_every_n_epoch", "val_check_interval", "limit_val_batches")


def build_callbacks(settings: Config, directory: Path) -> list[Callback]:
    """Construct the entries of `settings` that are not null. Checkpoints go to `directory`."""
    entries = {name: entry for name, entry in settings.items() if isinstance(entry, Mapping)}
    for name, entry in entries.items():
        if (monitor := str(entry.get("monitor"))).startswith(("val_", "train_")):
            raise HomeactError(
                f"callbacks.{name}.monitor={monitor} is not a logged metric. Use a name such as "
                "val/loss, val/accuracy, val/f1 or train/loss."
            )
    return [build_component(entry, dirpath=str(directory)) for entry in entries.values()]


def monitors_validation(callback: Callback) -> bool:
    """Return whether `callback` fails without a validation metric."""
    return str(getattr(callback, "monitor", "")).startswith("val/")


def requests_validation(
    trainer_settings: Config, callbacks: Sequence[Callback], logger_settings: Config
) -> bool:
    """Return whether anything would use the results of validation.

    Args:
        trainer_settings: The `trainer` group.
        callbacks: The constructed `callbacks` group.
        logger_settings: The `logger` group.
    """
    has_validation_hook = any(
        is_overridden(hook, callback, Callback)
        for callback in callbacks
        if not type(callback).__module__.startswith("pytorch_lightning.")
        for hook in VALIDATION_HOOKS
    )
    return trainer_settings.get("limit_val_batches") != 0 and bool(
        has_validation_hook
        or any(map(monitors_validation, callbacks))
        or any(map(trainer_settings.get, (*VALIDATION_SETTINGS, "logger", "fast_dev_run")))
        or "_target_" in logger_settings
    )


def build_logger(settings: Config, trainer_settings: Config, name: str) -> Logger | bool:
    """Construct a logger, or return False for none.

    Args:
        settings: The `logger` group.
        trainer_settings: The `trainer` group, whose `logger` is a short form of `settings`.
        name: The name of the fit, for a logger with a `name` parameter.
    """
    if kind := trainer_settings.get("logger"):
        if not isinstance(kind, str) or kind not in LOGGER_TARGETS or "_target_" in settings:
            raise HomeactError(
                f"trainer.logger={kind} must be csv or tensorboard, and cannot be combined with "
                "logger=. Use logger= alone."
            )
        settings = {"_target_": LOGGER_TARGETS[kind], "save_dir": trainer_settings["log_folder"]}
    if settings.get("_target_") == LOGGER_TARGETS["tensorboard"]:
        import_extra("tensorboard", "sweeps")
    return "_target_" in settings and build_component(settings, name=name)


def build_trainer(
    settings: Config, callbacks: Sequence[Callback], logger: Logger | bool, directory: Path
) -> Trainer:
    """Construct a Trainer.

    Args:
        settings: The `trainer` group.
        callbacks: Its callbacks. By default a progress bar is shown only in a terminal.
        logger: Its logger, or False.
        directory: Its default root directory.
    """
    is_interactive = console.is_terminal and package_logger.level <= logging.INFO
    has_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
    arguments = {
        "_target_": "pytorch_lightning.Trainer",
        "default_root_dir": str(directory),
        "enable_checkpointing": any(isinstance(one, ModelCheckpoint) for one in callbacks),
        "enable_model_summary": False,
        "enable_progress_bar": has_bar and is_interactive,
        "num_sanity_val_steps": 0,
        "use_distributed_sampler": False,
        **{key: value for key, value in settings.items() if key not in ("logger", "log_folder")},
        "_partial_": True,
    }
    for flag, kind in (
        ("enable_progress_bar", ProgressBar),
        ("enable_checkpointing", ModelCheckpoint),
    ):
        callbacks = [one for one in callbacks if arguments[flag] or not isinstance(one, kind)]
    plugins: list[Any] = [AtomicCheckpointIO()]
    if settings.get("devices") == 1 and settings.get("num_nodes", 1) == 1:
        # One device needs no cluster, and Lightning's detection rejects Slurm's --ntasks.
        plugins.append(LightningEnvironment())
    try:
        factory = config.instantiate(arguments)
        return factory(
            **{"plugins": plugins, **factory.keywords}, callbacks=callbacks, logger=logger
        )
    except (MisconfigurationException, RuntimeError, TypeError, ValueError) as error:
        raise HomeactError(f"The trainer settings cannot be used: {error}") from error
