"""The LightningModule that trains any network on batches of windows."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, Self

import torch
from pytorch_lightning import Callback, LightningModule
from torch import Tensor, nn
from torch.optim import Optimizer
from torchmetrics import Accuracy, F1Score, MetricCollection, Precision, Recall

from homeact.data.batches import Batch, InputSchema, add_features
from homeact.data.datamodule import WindowDataModule
from homeact.data.window_dataset import WindowDataset
from homeact.errors import HomeactError
from homeact.models.callbacks import ThreadLimit
from homeact.models.checkpoint_file import CHECKPOINT_FORMAT, check_targets, read_checkpoint
from homeact.models.components import build_component, convert_to_plain
from homeact.models.losses import Loss, compute_weighted_loss
from homeact.models.network_factory import (
    build_network,
    check_inputs,
    find_input_names,
    make_examples,
    transfer_network,
)

logger = logging.getLogger(__name__)

Config = Mapping[str, Any]

DEFAULT_LOSS = {"_target_": "homeact.models.losses.CrossEntropyLoss"}
DEFAULT_OPTIMIZER = {"_target_": "torch.optim.AdamW", "lr": 0.002, "weight_decay": 0.05}
SCHEDULER_OPTIONS = ("interval", "frequency", "monitor")
IGNORE_INDEX = -1


class ActionModule(LightningModule):
    """Trains a network that maps a batch to logits `(batch, classes)`.

    It logs `train/loss`, and `loss`, `accuracy`, `precision`, `recall` and `f1` over windows under
    `val/` and `test/`. A config is a mapping with a `_target_`, and is saved in checkpoints. An
    object is not, so `load_from_checkpoint` takes it again.

    Args:
        network: An `nn.Module`, or a config that is constructed from the training data.
        loss: A function of logits and targets, or its config. The default is cross-entropy.
        optimizer: A function of the parameters, or its config. The default is AdamW.
        scheduler: A function of the optimizer, stepped every epoch, or a config that may also set
            Lightning's `interval`, `frequency` and `monitor`. The default is a constant rate.
        streams: The feature streams to add to the raw arrays of a batch.
        forms: The forms of each stream, by its name or by `default`. The default is `sequence`.
        classes: The name of each logit. A fit sets this and the next three from its datamodule.
        multilabel: Whether the classes are independent, with sigmoid probabilities.
        schema: A serialized `InputSchema`.
        metadata: The window and perception settings of the training data.

    Attributes:
        training_digests: The content digests of all recordings that the weights were trained on.
    """

    network: nn.Module

    def __init__(
        self,
        network: nn.Module | Config,
        loss: Loss | Config | None = None,
        optimizer: Callable[..., Optimizer] | Config | None = None,
        scheduler: Callable[[Optimizer], Any] | Config | None = None,
        streams: Sequence[str] = (),
        forms: Mapping[str, Sequence[str]] | None = None,
        classes: Sequence[str] = (),
        multilabel: bool = False,
        schema: Config | None = None,
        metadata: Config | None = None,
    ) -> None:
        super().__init__()
        components = {
            "network": network,
            "loss": loss,
            "optimizer": optimizer,
            "scheduler": scheduler,
        }
        # A DictConfig or a NumPy string among the hyperparameters breaks `weights_only` loading.
        self.save_hyperparameters(
            {
                name: convert_to_plain(value)
                for name, value in components.items()
                if not callable(value)
            }
            | {
                "streams": convert_to_plain(list(streams)),
                "forms": convert_to_plain(forms or {}),
                "classes": list(map(str, classes)),
                "multilabel": multilabel,
                "schema": convert_to_plain(schema),
                "metadata": convert_to_plain(metadata or {}),
            }
        )
        self._hparams_name = None  # They are keyword arguments, not the value of one parameter.
        self.schema = InputSchema.from_dict(schema) if schema else None
        self.training_digests: set[str] = set()
        if isinstance(network, nn.Module):
            self.network = network
        elif not isinstance(network, Mapping):
            raise HomeactError(f"network={network!r} must be an nn.Module instance or a config.")
        elif self.schema:
            examples = self.schema.make_zero_examples()
            self.network = build_network(network, examples, len(classes), self.schema.skeleton)
        self.loss = loss if callable(loss) else build_component(loss or DEFAULT_LOSS)
        self._optimizer, self._scheduler = optimizer or DEFAULT_OPTIMIZER, scheduler
        self._metrics = nn.ModuleDict()
        self._logit_indices: Tensor | None = None

    @property
    def classes(self) -> list[str]:
        """The name of each logit."""
        return self.hparams["classes"]

    @property
    def multilabel(self) -> bool:
        """Whether the classes are independent."""
        return self.hparams["multilabel"]

    @classmethod
    def load_from_checkpoint(
        cls, checkpoint_path: str | Path | IO[bytes], *args: Any, **kwargs: Any
    ) -> Self:
        """Load a module, without unpickling code.

        Args:
            checkpoint_path: A run's `model.ckpt`, or a checkpoint that a Trainer saved.
            *args: As for `LightningModule.load_from_checkpoint`.
            **kwargs: The same, including constructor arguments that replace the saved ones.
        """
        saved = read_checkpoint(checkpoint_path)["hyper_parameters"]
        check_targets({key: saved[key] for key in saved.keys() - kwargs.keys()}, checkpoint_path)
        if "network" not in saved | kwargs:
            raise HomeactError(
                f"{checkpoint_path} was trained from an nn.Module instance. Construct it again, "
                "and call ActionModule.load_from_checkpoint(path, network=my_network). To export "
                "it, pass the module to homeact.export."
            )
        if isinstance(checkpoint_path, str | Path):
            checkpoint_path = Path(checkpoint_path).expanduser()
        else:
            checkpoint_path.seek(0)
        return super().load_from_checkpoint(checkpoint_path, *args, **kwargs)

    def forward(self, batch: Batch) -> Tensor:
        """Return the logits `(batch, classes)` of `batch`."""
        return self.network(self._add_features(batch, is_training=False))

    def compute_probabilities(self, logits: Tensor) -> Tensor:
        """Apply softmax to `logits` `(batch, classes)`, or sigmoid if `multilabel`."""
        return logits.float().sigmoid() if self.multilabel else logits.float().softmax(dim=1)

    def get_input_names(self, is_training: bool) -> Sequence[str]:
        """Return the batch keys that the network reads, in a training step if `is_training`."""
        assert self.schema is not None
        names = getattr(self.network, "training_input_names", None) if is_training else None
        return self.schema.input_names if names is None else names

    def adapt_to_dataset(self, dataset: WindowDataset) -> None:
        """Construct the network for the training set `dataset`, or transfer it to its classes."""
        classes, source = list(map(str, dataset.classes)), dataset.windows.source
        settings = self.hparams.get("network")
        if self.schema is None:
            examples = make_examples(
                dataset.windows, self.hparams["streams"], self.hparams["forms"]
            )
            if settings:
                self.network = build_network(settings, examples, len(classes), source.skeleton)
            self.schema = InputSchema(
                {name: tuple(tensor.shape) for name, tensor in examples.items()},
                find_input_names(self.network, examples, len(classes)),
                source.skeleton,
                source.channel_names,
            )
            if hasattr(self.network, "initialize"):
                self.network.initialize(dataset)  # type: ignore[operator]
        else:
            check_inputs(self.schema, dataset.windows)
            if classes != self.classes and settings:
                self.network = transfer_network(
                    self.network, settings, self.schema, self.classes, classes
                )
                initialize = getattr(self.network, "initialize_new_classes", None)
                if initialize and set(classes) - set(self.classes):
                    initialize(dataset)
            elif classes != self.classes:
                find_input_names(self.network, self.schema.make_zero_examples(), len(classes))
        self.hparams.update(
            classes=classes, multilabel=dataset.multilabel, schema=self.schema.to_dict()
        )

    def setup(self, stage: str) -> None:
        """Match the network to the Trainer's datamodule, for `stage`."""
        self._metrics.clear()
        self._logit_indices = None
        datamodule = getattr(self.trainer, "datamodule", None)
        if not isinstance(datamodule, WindowDataModule):
            if not hasattr(self, "network"):
                raise HomeactError(
                    "A network config is constructed from the data. Pass datamodule= to the "
                    "Trainer, or call adapt_to_dataset(datamodule.train_dataset) first."
                )
            return
        if stage == "fit" or self.schema is None:
            self.adapt_to_dataset(datamodule.get_dataset("fit"))
        if stage == "fit":
            self.hparams["metadata"] = convert_to_plain(datamodule.metadata)
            self.training_digests.update(datamodule.digests.get("fit", ()))
            self.train()
            return
        assert self.schema is not None
        dataset = datamodule.get_dataset(stage)
        check_inputs(self.schema, dataset.windows)
        if stage != "predict":
            self._match_classes(dataset)

    def on_fit_end(self) -> None:
        """Let the network release what its `initialize` cached about the training set."""
        if release := getattr(self.network, "release_training_data", None):
            release()

    def on_test_start(self) -> None:
        """Warn if the weights were trained on test recordings."""
        digests = getattr(getattr(self.trainer, "datamodule", None), "digests", {}).get("test", ())
        if seen_count := len(self.training_digests.intersection(digests)):
            logger.warning(
                "The network was trained on %d of the %d test recordings, so the test metrics "
                "are optimistically biased. Test on new data.",
                seen_count,
                len(digests),
            )

    def configure_callbacks(self) -> list[Callback]:
        """Return a `ThreadLimit`, unless the Trainer has one."""
        callbacks = self.trainer.callbacks  # type: ignore[attr-defined]
        return [] if any(isinstance(one, ThreadLimit) for one in callbacks) else [ThreadLimit()]

    def configure_optimizers(self) -> Any:
        """Return the optimizer and its scheduler."""
        parameters: list[Any] = [one for one in self.parameters() if one.requires_grad]
        if callable(self._optimizer):
            optimizer = self._optimizer(parameters)
        else:
            if hasattr(self.network, "get_parameter_groups") and "lr" in self._optimizer:
                parameters = self.network.get_parameter_groups(self._optimizer["lr"])  # type: ignore[operator]
                if isinstance(self.loss, nn.Module) and list(self.loss.parameters()):
                    parameters = [*parameters, {"params": self.loss.parameters()}]
            settings = dict(self._optimizer)
            if self.trainer.gradient_clip_val:
                settings.pop("fused", None)  # Mixed precision cannot clip a fused step.
            optimizer = build_component(settings, parameters)
        if callable(self._scheduler):
            return [optimizer], [self._scheduler(optimizer)]
        if not self._scheduler or "_target_" not in self._scheduler:
            return optimizer
        settings = dict(self._scheduler)
        options = {key: settings.pop(key) for key in SCHEDULER_OPTIONS if key in settings}
        total_steps = self.trainer.estimated_stepping_batches
        scheduler = build_component(settings, optimizer, total_steps=total_steps)
        return [optimizer], [{"scheduler": scheduler, **options}]

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        """Log and return the loss of `batch`. `batch_idx` is unused."""
        return self._run_step(batch, "train")

    def validation_step(self, batch: Batch, batch_idx: int) -> Tensor:
        """Update the metrics with `batch`, and return its loss. `batch_idx` is unused."""
        return self._run_step(batch, "val")

    def test_step(self, batch: Batch, batch_idx: int) -> Tensor:
        """Update the metrics with `batch`, and return its loss. `batch_idx` is unused."""
        return self._run_step(batch, "test")

    def predict_step(self, batch: Batch, batch_idx: int = 0, dataloader_idx: int = 0) -> Tensor:
        """Return probabilities `(batch, classes)`. `batch_idx` and `dataloader_idx` are unused."""
        return self.compute_probabilities(self(batch))

    def on_validation_epoch_end(self) -> None:
        """Log the validation metrics."""
        self._log_metrics("val")

    def on_test_epoch_end(self) -> None:
        """Log the test metrics."""
        self._log_metrics("test")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Add the format version and `training_digests` to `checkpoint`."""
        checkpoint["homeact_format"] = CHECKPOINT_FORMAT
        checkpoint["training_digests"] = sorted(self.training_digests)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Add the `training_digests` of `checkpoint`."""
        self.training_digests.update(checkpoint.get("training_digests", ()))

    def _add_features(self, batch: Batch, is_training: bool) -> Batch:
        if self.schema is None:
            return batch
        return add_features(batch, self.get_input_names(is_training), self.schema.skeleton)

    def _match_classes(self, dataset: WindowDataset) -> None:
        classes = list(map(str, dataset.classes))
        if dataset.multilabel != self.multilabel:
            raise HomeactError(
                f"The network has multilabel={self.multilabel}. Give the datamodule the same value."
            )
        if unknown_classes := sorted(set(classes) - set(self.classes)):
            raise HomeactError(
                f"The network has no logit for the classes {', '.join(unknown_classes)}. Fine-tune "
                "it on this datamodule with Trainer.fit first."
            )
        if classes != self.classes:
            self._logit_indices = torch.tensor([self.classes.index(name) for name in classes])

    def _run_step(self, batch: Batch, stage: str) -> Tensor:
        targets = batch["label"]
        weights = batch["weight"] if "weight" in batch else torch.ones_like(targets)
        if self._logit_indices is not None:
            indices = self._logit_indices.to(targets.device)
            if targets.ndim == 1:
                targets = indices[targets]
            else:
                zeros = targets.new_zeros(len(targets), len(self.classes))
                targets, weights = (zeros.index_copy(1, indices, one) for one in (targets, weights))
        criterion = partial(compute_weighted_loss, self.loss, targets=targets, weights=weights)
        if stage == "train" and hasattr(self.network, "compute_loss"):
            loss, logits = self.network.compute_loss(self._add_features(batch, True), criterion)  # type: ignore[operator]
        else:
            loss = criterion(logits := self(batch))
        self.log(
            f"{stage}/loss",
            loss,
            prog_bar=True,
            on_step=False,
            on_epoch=True,
            sync_dist=True,
            batch_size=len(targets),
        )
        if stage != "train":
            self._update_metrics(stage, logits, targets, weights)
        return loss

    def _update_metrics(self, stage: str, logits: Tensor, targets: Tensor, weights: Tensor) -> None:
        if stage not in self._metrics:
            metrics = _build_metrics(logits.shape[1], multilabel=targets.ndim == 2)
            self._metrics[stage] = metrics.clone(prefix=f"{stage}/").to(self.device)
        if targets.ndim == 2:
            predictions = (logits > 0).long()
            targets = (targets > 0.5).long().masked_fill(weights == 0, IGNORE_INDEX)
        else:
            predictions = logits.argmax(dim=1)
        self._metrics[stage].update(predictions, targets)  # type: ignore[operator]

    def _log_metrics(self, stage: str) -> None:
        if stage in self._metrics:
            metrics: Any = self._metrics[stage]
            self.log_dict(metrics.compute(), sync_dist=True)
            metrics.reset()


def _build_metrics(class_count: int, multilabel: bool) -> MetricCollection:
    """Precision, recall and F1 are weighted by class size, as in metrics.json."""
    options: dict[str, Any] = {
        "task": "multilabel" if multilabel else "multiclass",
        "num_classes": class_count,
        "num_labels": class_count,
        "ignore_index": IGNORE_INDEX if multilabel else None,
        "validate_args": False,
    }
    return MetricCollection(
        {
            "accuracy": Accuracy(average="micro", **options),
            "precision": Precision(average="weighted", **options),
            "recall": Recall(average="weighted", **options),
            "f1": F1Score(average="weighted", **options),
        },
        compute_groups=[["accuracy"], ["precision", "recall", "f1"]],
    )
