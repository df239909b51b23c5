"""The typed configuration of one training run."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from homeact.config import Config
from homeact.errors import HomeactError

FOLD_MODES = ("all", "tuning", "first")


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """The resolved parameters of `homeact.train`, which documents each attribute.

    A config group, such as `model`, is the resolved mapping that `config.instantiate` instantiates.
    """

    data: Config
    out: str | Path | None
    model: Config
    features: Config
    split: Config
    experiment: Config | None = None
    perception: Config
    window: Config
    trainer: Config
    areas: Config
    tune: int
    folds: str
    explain: bool
    seed: int
    cache: str | Path
    overwrite: bool
    datamodule: Config
    optimizer: Config
    scheduler: Config
    loss: Config
    callbacks: Config
    logger: Config
    ckpt_path: str | Path | None
    precision: float
    unlabeled_negatives: bool

    def __post_init__(self) -> None:
        if type(self.precision) not in (int, float) or not 0 <= self.precision < 1:
            raise HomeactError(
                f"precision={self.precision} must be a number from 0 to below 1, such as 0.8. "
                "For floating-point precision, set trainer.precision or perception.precision."
            )
        if not isinstance(self.unlabeled_negatives, bool):
            raise HomeactError(
                f"unlabeled_negatives={self.unlabeled_negatives} must be true or false."
            )
        if self.folds not in FOLD_MODES:
            raise HomeactError(f"folds={self.folds} must be one of: {', '.join(FOLD_MODES)}.")

    @classmethod
    def from_mapping(cls, settings: Mapping[str, Any]) -> "RunConfig":
        """Build a RunConfig from resolved `settings`, ignoring other keys such as `entries`."""
        names = {field.name for field in fields(cls)}
        return cls(**{key: value for key, value in settings.items() if key in names})

    def to_dict(self) -> Config:
        """Return the values by config key, with paths as strings, as stored in config.yaml."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            key: str(value) if isinstance(value, Path) else value for key, value in values.items()
        }

    @property
    def cache_directory(self) -> Path:
        """`cache`, with `~` expanded."""
        return Path(self.cache).expanduser()
