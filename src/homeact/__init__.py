"""Learn what people do at home from video, and tell a robot what each area is for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from homeact.cpu import configure_thread_pools
from homeact.errors import HomeactError
from homeact.telemetry import disable_telemetry

disable_telemetry()
configure_thread_pools()

__all__ = ["COMMANDS", "HomeactError"]

COMMANDS = {
    "extract": "Detect people, poses and objects in clips, and cache them",
    "check": "Validate a dataset, and find duplicates and label errors",
    "train": "Fit a model, evaluate it on held-out groups and write a report",
    "evaluate": "Score a run or a bundle on new labeled data",
    "compare": "Rank several models on the same folds",
    "export": "Convert a run to a bundle that runs without torch",
    "predict": "Recognize actions in a video, image, directory, camera or stream",
    "teach": "Add an action class to a bundle from a few clips",
    "map": "Add named areas to a robot's map",
    "record": "Collect labeled clips from a camera or a file",
    "convert": "Write recordings as CSV time series or as a feature table",
    "doctor": "Show weights, devices, versions and speed",
}
_MODULE_BY_CLASS = {
    "ActionDataModule": "homeact.training.action_datamodule",
    "ActionModule": "homeact.models.lightning_module",
}

if TYPE_CHECKING:
    from homeact.commands.check import check as check
    from homeact.commands.compare import compare as compare
    from homeact.commands.convert import convert as convert
    from homeact.commands.doctor import doctor as doctor
    from homeact.commands.evaluate import evaluate as evaluate
    from homeact.commands.export import export as export
    from homeact.commands.extract import extract as extract
    from homeact.commands.map import map as map
    from homeact.commands.predict import predict as predict
    from homeact.commands.record import record as record
    from homeact.commands.teach import teach as teach
    from homeact.commands.train import train as train
    from homeact.models.lightning_module import ActionModule as ActionModule
    from homeact.training.action_datamodule import ActionDataModule as ActionDataModule
else:

    def __getattr__(name: str) -> Any:
        """Import `name` on first use, so that it loads only its own dependencies."""
        if name in _MODULE_BY_CLASS:
            return getattr(import_module(_MODULE_BY_CLASS[name]), name)
        if name not in COMMANDS:
            raise AttributeError(f"module 'homeact' has no attribute {name!r}")
        return getattr(import_module(f"homeact.commands.{name}"), name)


def __dir__() -> list[str]:
    return [*__all__, *COMMANDS, *_MODULE_BY_CLASS]
