"""Safe reading and atomic writing of an `ActionModule`'s checkpoint."""

import inspect
import pickle
import site
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import torch
from pytorch_lightning.plugins.io import TorchCheckpointIO
from torch import nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from homeact import config
from homeact.errors import HomeactError
from homeact.io.atomic import write_atomically
from homeact.io.output.result_kinds import MEMBER_DIRECTORY
from homeact.models.components import convert_to_plain

CHECKPOINT_FILE = "model.ckpt"
CHECKPOINT_FORMAT = 2
COMPONENT_TYPES = (nn.Module, Optimizer, LRScheduler)


class AtomicCheckpointIO(TorchCheckpointIO):
    """Renames within the destination directory, since Lightning moves across file systems."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        """Write `checkpoint` to `path`. `storage_options` is unused."""
        write_checkpoint(Path(path), checkpoint)


def write_checkpoint(path: Path, checkpoint: Mapping[str, Any]) -> None:
    """Write `checkpoint` atomically to `path`."""
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        torch.save(checkpoint, file)


def write_run_checkpoints(
    directory: Path,
    checkpoints: Mapping[str, Mapping[str, Any]],
    metadata: Mapping[str, Any],
    digests: Collection[str],
) -> None:
    """Write `model.ckpt` for a single network, or a file in MEMBER_DIRECTORY for each member.

    Args:
        directory: The run's directory.
        checkpoints: Lightning checkpoints by member name.
        metadata: The serialized manifest of the run.
        digests: Those of the training data, which are added to any from before fine-tuning.
    """
    for name, checkpoint in checkpoints.items():
        additions = {
            "hyper_parameters": checkpoint["hyper_parameters"]
            | {"metadata": convert_to_plain(metadata)},
            "training_digests": sorted({*checkpoint["training_digests"], *digests}),
        }
        path = directory / (f"{MEMBER_DIRECTORY}/{name}.ckpt" if name else CHECKPOINT_FILE)
        write_checkpoint(path, {**checkpoint, **additions})


def read_checkpoint(path: str | Path | IO[bytes]) -> dict[str, Any]:
    """Load the checkpoint file `path` onto the CPU, with `weights_only`."""
    if isinstance(path, str | Path) and not (path := Path(path).expanduser()).is_file():
        raise HomeactError(
            f"{path} is not a file. Pass the {CHECKPOINT_FILE} of a run of a network, such as "
            "model=lstm."
        )
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, OSError) as error:
        raise HomeactError(
            f"{path} is unreadable or truncated, or is not a weights-only checkpoint. Copy the "
            f"run's {CHECKPOINT_FILE} again."
        ) from error
    if isinstance(checkpoint, dict) and checkpoint.keys() == {"state_dict"}:
        raise HomeactError(
            f"{path} is from a format 1 run, and has weights without the network's architecture, "
            "inputs and classes. The run still works with evaluate, export run= and predict. To "
            "load or fine-tune a checkpoint, train again."
        )
    if not isinstance(checkpoint, dict) or "homeact_format" not in checkpoint:
        raise HomeactError(f"{path} is not the checkpoint of an ActionModule.")
    if checkpoint["homeact_format"] > CHECKPOINT_FORMAT:
        raise HomeactError(f"{path} has format {checkpoint['homeact_format']}. Upgrade homeact.")
    return checkpoint


def check_targets(hyperparameters: Mapping[str, Any], path: object) -> None:
    """Reject a `_target_` in the `hyperparameters` of the checkpoint `path` that could do harm.

    A target may be the user's own code, or a library's class or annotated factory of one of
    COMPONENT_TYPES, or a function of `torch.nn.functional`.
    """
    for key, value in hyperparameters.items():
        for target in _find_targets(value):
            if not _is_component(config.import_target(target)):
                raise HomeactError(
                    f"{path} would call {target}, which is not a network, loss, optimizer or "
                    f"scheduler. If you trust it, pass {key}= to load_from_checkpoint yourself."
                )


def _find_targets(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        if "_target_" in value:
            yield value["_target_"]
        value = list(value.values())
    if isinstance(value, list | tuple):
        for child in value:
            yield from _find_targets(child)


def _is_component(target: Any) -> bool:
    if not (inspect.isclass(target) or inspect.isfunction(target)):
        return False
    result_type = target if inspect.isclass(target) else target.__annotations__.get("return")
    if inspect.isclass(result_type) and issubclass(result_type, COMPONENT_TYPES):
        return True
    if target.__module__ == "torch.nn.functional":
        return True
    source_path = getattr(sys.modules.get(target.__module__), "__file__", None)
    library_directories: list[str | Path] = [
        Path(inspect.__file__).parent,
        Path(__file__).parents[1],
        *site.getsitepackages(),
        site.getusersitepackages(),
    ]
    return bool(source_path) and not any(
        map(Path(str(source_path)).is_relative_to, library_directories)
    )
