"""The `Classifier` that trains an `ActionModule` with Lightning's Trainer."""

import json
import logging
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from homeact.config import import_target
from homeact.data.batches import Batch, make_batch
from homeact.data.datamodule import WindowDataModule
from homeact.data.feature_store import FeatureStore
from homeact.data.sampling import compute_sample_weights
from homeact.data.window_dataset import WindowDataset
from homeact.errors import HomeactError
from homeact.io.atomic import write_text
from homeact.models.callbacks import EpochSeed, LearningCurve, is_small_network
from homeact.models.checkpoint_file import read_checkpoint
from homeact.models.components import build_component
from homeact.models.lightning_module import ActionModule, Config
from homeact.models.lightning_state import isolate_lightning, limit_torch_threads, propagate_signals
from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.models.torch_onnx import export_network
from homeact.models.trainer_factory import (
    build_callbacks,
    build_logger,
    build_trainer,
    monitors_validation,
    requests_validation,
)

logger = logging.getLogger(__name__)

PREDICTION_BATCH_SIZE = 128
REFIT_DIRECTORY = "refit"
RESULT_FILE = "result.json"


@dataclass
class LightningClassifier:
    """Fits a network on all training windows.

    If a callback, logger or trainer setting uses validation, a first fit holds out whole groups.
    It gives the learning curve and the number of epochs of the second fit, on all windows.

    Attributes:
        network: The network's config.
        streams: The feature streams that the network may read, beside the raw arrays.
        forms: The forms of each stream, by its name or by `default`. The default is `sequence`.
        datamodule: The `datamodule` config group.
        optimizer: The `optimizer` config group.
        scheduler: The `scheduler` config group.
        loss: The `loss` config group.
        callbacks: The `callbacks` config group.
        logger: The `logger` config group.
        trainer: The `trainer` config group.
        ckpt_path: A checkpoint whose weights are fine-tuned.
        refit: If false, the best weights of the validated fit are kept, with no second fit.
        seed: The random seed.
        training_defaults: This model's defaults for the config groups, which interpolate them.
    """

    network: Config
    streams: Sequence[str] = ()
    forms: Mapping[str, Sequence[str]] = field(default_factory=dict)
    datamodule: Config = field(default_factory=dict)
    optimizer: Config = field(default_factory=dict)
    scheduler: Config = field(default_factory=dict)
    loss: Config = field(default_factory=dict)
    callbacks: Config = field(default_factory=dict)
    logger: Config = field(default_factory=dict)
    trainer: Config = field(default_factory=dict)
    ckpt_path: str | Path | None = None
    refit: bool = True
    seed: int = 0
    training_defaults: Config = field(default_factory=dict)
    _checkpoint: dict[str, Any] = field(default_factory=dict, init=False, repr=False)
    thread_safe = False

    def __post_init__(self) -> None:
        # These settings must fail before the slow perception step.
        for settings in (self.network, self.loss):
            if "_target_" in settings:
                import_target(settings["_target_"])
        if self.trainer.get("accelerator") not in (None, "auto", "cpu"):
            with isolate_lightning(self.seed):
                build_trainer(self.trainer, [], False, Path())
        if self.ckpt_path is not None:
            read_checkpoint(self.ckpt_path)

    @classmethod
    def from_module(cls, module: ActionModule) -> "LightningClassifier":
        """Return the fitted classifier that predicts with the trained `module`."""
        classifier = cls(module.hparams.get("network", {}))
        classifier._set_module(module)
        return classifier

    def fit(
        self,
        windows: FeatureStore,
        labels: np.ndarray,
        groups: np.ndarray,
        directory: Path | None = None,
    ) -> None:
        """Train on `windows`, `labels` and `groups`, resuming from checkpoints in `directory`."""
        classes, targets = np.unique(labels, return_inverse=True)
        weights = compute_sample_weights(targets)
        self._fit_dataset(WindowDataset(windows, classes, targets, weights, groups), directory)

    def fit_multilabel(
        self,
        windows: FeatureStore,
        classes: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray,
        directory: Path | None = None,
    ) -> None:
        """Train an independent sigmoid output for each class.

        Args:
            windows: The `n` training windows.
            classes: Class names `(classes,)`.
            targets: `(n, classes)` in 0..1.
            weights: `(n, classes)` loss weights. 0 marks an unknown label.
            groups: Group ids `(n,)`, which validation holds out whole.
            directory: Checkpoint directory, from which a repeated call resumes an interrupted fit.
        """
        targets, weights = targets.astype(np.float32), weights.astype(np.float32)
        self._fit_dataset(WindowDataset(windows, classes, targets, weights, groups), directory)

    def predict_proba(self, windows: FeatureStore) -> np.ndarray:
        """Return probabilities `(n, classes)` for `windows`."""
        with torch.inference_mode(), limit_torch_threads(is_small_network(self.module)):
            chunks = windows.iterate_chunks(PREDICTION_BATCH_SIZE)
            return torch.cat(
                [self.module.predict_step(self._make_batch(chunk)) for chunk in chunks]
            ).numpy()

    def predict_ablations(self, windows: FeatureStore) -> dict[str, np.ndarray]:
        """Return probabilities `(n, classes)` for `windows` by each ablation of the network."""
        if not (predict := getattr(self.module.network, "predict_ablations", None)):
            return {}
        with torch.inference_mode(), limit_torch_threads(is_small_network(self.module)):
            chunks = windows.iterate_chunks(PREDICTION_BATCH_SIZE)
            outputs = [predict(self._make_batch(chunk)) for chunk in chunks]
            logits = {name: torch.cat([one[name] for one in outputs]) for name in outputs[0]}
        return {
            name: self.module.compute_probabilities(values).numpy()
            for name, values in logits.items()
        }

    def export(self, graph: OnnxGraphBuilder) -> str:
        """Add the network to `graph`, and return the name of its probabilities."""
        network, schema = self.module.network, self.module.schema
        assert schema is not None
        if export := getattr(network, "export", None):
            logits = export(graph)
        else:
            zeros = schema.make_zero_examples(window_count=2)
            examples = {name: zeros[name] for name in schema.input_names}
            with limit_torch_threads():
                logits = export_network(graph, network, examples)
        if self.multilabel:
            return graph.add_node("Sigmoid", logits)
        return graph.add_node("Softmax", logits, axis=1)

    def get_checkpoints(self) -> dict[str, dict[str, Any]]:
        """Return the Lightning checkpoint of the fitted network, under the empty name."""
        return {"": self._checkpoint}

    def _make_batch(self, windows: FeatureStore) -> Batch:
        assert self.module.schema is not None
        return make_batch(windows, self.module.schema.input_names)

    def _set_module(self, module: ActionModule) -> None:
        self.module = module.cpu().float().eval()
        self.classes, self.multilabel = np.array(module.classes), module.multilabel

    def _fit_dataset(self, dataset: WindowDataset, directory: Path | None) -> None:
        datamodule_target = {"_target_": "homeact.data.datamodule.WindowDataModule"}
        datamodule = build_component(datamodule_target | dict(self.datamodule), seed=self.seed)
        with tempfile.TemporaryDirectory() as temporary_directory:
            directory = directory or Path(temporary_directory, "fit")
            callbacks = build_callbacks(self.callbacks, directory)
            validate = requests_validation(self.trainer, callbacks, self.logger)
            datamodule.set_training_data(dataset, validate)
            if validate and datamodule.val_dataset is None:
                logger.warning("No windows are held out, so this fit runs without validation.")
            self.curve, epoch_count = self._run_fit(datamodule, directory, self.trainer)
            if self.refit and datamodule.val_dataset is not None:
                datamodule.set_training_data(dataset, validate=False)
                settings = {**self.trainer, "max_epochs": epoch_count}
                self._run_fit(datamodule, directory / REFIT_DIRECTORY, settings)

    def _run_fit(
        self, datamodule: WindowDataModule, directory: Path, trainer_settings: Config
    ) -> tuple[list[dict[str, float]], int]:
        """Fit a new module or resume its fit, and return the curve and the best epoch count."""
        with isolate_lightning(self.seed):
            with limit_torch_threads():
                module = self._build_module()
                module.adapt_to_dataset(datamodule.get_dataset("fit"))
            if not (directory / RESULT_FILE).exists():
                self._run_trainer(module, datamodule, directory, trainer_settings)
            else:
                module.on_fit_end()
        result = json.loads((directory / RESULT_FILE).read_bytes())
        self._checkpoint = read_checkpoint(directory / result["checkpoint"])
        self._checkpoint["callbacks"] = {}  # Their states refer to temporary files.
        module.load_state_dict(self._checkpoint["state_dict"])
        if not all(parameter.isfinite().all() for parameter in module.parameters()):
            raise HomeactError(
                f"Training diverged to non-finite weights with optimizer.lr="
                f"{self.optimizer.get('lr')}. Lower it, or set +trainer.gradient_clip_val=1."
            )
        self._set_module(module)
        return result["curve"], result["epoch_count"]

    def _build_module(self) -> ActionModule:
        components: dict[str, Any] = {
            "network": self.network,
            "loss": self.loss,
            "optimizer": self.optimizer,
            "scheduler": self.scheduler,
        }
        if self.ckpt_path is None:
            return ActionModule(**components, streams=self.streams, forms=self.forms)
        checkpoint = read_checkpoint(self.ckpt_path)
        module = ActionModule(**checkpoint["hyper_parameters"] | components)
        module.on_load_checkpoint(checkpoint)
        weights = {
            name.removeprefix("network."): tensor
            for name, tensor in checkpoint["state_dict"].items()
            if name.startswith("network.")
        }
        try:
            module.network.load_state_dict(weights)
        except (AttributeError, RuntimeError) as error:
            raise HomeactError(
                f"ckpt_path={self.ckpt_path} does not fit model.network={dict(self.network)}. "
                "Set model= and model.network to those it was trained with: "
                f"{checkpoint['hyper_parameters'].get('network', 'an nn.Module instance')}."
            ) from error
        return module

    def _run_trainer(
        self, module: ActionModule, datamodule: WindowDataModule, directory: Path, settings: Config
    ) -> None:
        """Train `module`, and write RESULT_FILE, which names the checkpoint to keep."""
        callbacks = build_callbacks(self.callbacks, directory)
        if datamodule.val_dataset is None:
            callbacks = [callback for callback in callbacks if not monitors_validation(callback)]
            settings = {**settings, "limit_val_batches": 0}
        # The run's key and the fold, such as KEY/fold0 and KEY/fold0/refit.
        name = "/".join(directory.parts[-3 if directory.name == REFIT_DIRECTORY else -2 :])
        curve = LearningCurve()
        trainer = build_trainer(
            settings,
            [EpochSeed(self.seed), curve, *callbacks],
            build_logger(self.logger, settings, name),
            directory,
        )
        resume_path = max(
            directory.glob("last*.ckpt"), key=lambda path: path.stat().st_mtime, default=None
        )
        try:
            with propagate_signals(trainer):
                trainer.fit(module, datamodule=datamodule, ckpt_path=resume_path)
        except MisconfigurationException as error:
            raise HomeactError(f"The Lightning settings cannot be used: {error}") from error
        if path := _find_best_checkpoint(trainer):
            epoch_count = read_checkpoint(path)["epoch"] + 1
        else:
            path, epoch_count = directory.absolute() / "final.ckpt", trainer.current_epoch
            trainer.save_checkpoint(path)
        if trainer.is_global_zero:
            result = {"checkpoint": str(path), "curve": curve.rows, "epoch_count": epoch_count}
            write_text(directory / RESULT_FILE, json.dumps(result))  # a loss can be NaN
        trainer.strategy.barrier()
        metrics = "".join(
            f", {key}={float(value):.3f}"
            for key, value in trainer.callback_metrics.items()
            if key in ("train/loss", "val/loss", "val/accuracy")
        )
        logger.info("Epoch %d/%s%s", trainer.current_epoch, trainer.max_epochs, metrics)


def _find_best_checkpoint(trainer: Trainer) -> Path | None:
    for callback in trainer.checkpoint_callbacks:
        if isinstance(callback, ModelCheckpoint) and callback.monitor and callback.best_model_path:
            return Path(callback.best_model_path)
    return None
