"""The model that `export` reads: a run, a bundle, a checkpoint, a module or a list of names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from homeact.runtime.bundle import Bundle, load_bundle

if TYPE_CHECKING:
    from homeact.models.lightning_module import ActionModule

CHECKPOINT_SUFFIX = ".ckpt"


@contextmanager
def open_export_source(
    run: "Path | ActionModule | None", actions: Sequence[str] | str | None
) -> Iterator[Bundle]:
    """Yield the source as a bundle, which may be deleted when the body ends.

    Args:
        run: A run, a bundle, a Lightning checkpoint or a module. If None, `actions` is used.
        actions: The action names of a zero-shot model, as for `predict`.
    """
    with TemporaryDirectory(prefix="homeact-export-") as temporary_directory:
        if run is None:
            from homeact.deploy.zero_shot_bundle import write_zero_shot_bundle

            yield write_zero_shot_bundle(actions or [], Path(temporary_directory))
        elif not isinstance(run, Path):
            from homeact.deploy.checkpoint_bundle import convert_module

            yield convert_module(run, Path(temporary_directory))
        elif run.suffix == CHECKPOINT_SUFFIX and not run.is_dir():
            from homeact.deploy.checkpoint_bundle import convert_checkpoint

            yield convert_checkpoint(run, Path(temporary_directory))
        else:
            yield load_bundle(run)
