"""ActionDataModule and ActionModule under a user's own Trainer."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from omegaconf import OmegaConf
from sklearn.metrics import accuracy_score, f1_score

from homeact import ActionDataModule, ActionModule, HomeactError
from homeact.data.datamodule import WindowDataModule

DATA = {"name": "simulated", "homes": 4, "clips_per_action": 1, "seconds": 2}
NETWORK = {"_target_": f"{__name__}.LinearNetwork"}
FIXTURE_PATH = Path(__file__).parents[1] / "fixtures/v2/model.ckpt"
WINDOW = {"steps": 8}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pytorch_lightning")


class LinearNetwork(torch.nn.Module):
    def __init__(self, examples, class_count):
        super().__init__()
        self.body = torch.nn.Linear(examples["joints/sequence"][0].numel(), 8)
        self.head = torch.nn.Linear(8, class_count)

    def forward(self, batch):
        return self.head(self.body(batch["joints/sequence"].nan_to_num().flatten(1)))


def make_trainer(**options):
    options = {"max_epochs": 2, "logger": False, "enable_checkpointing": False} | options
    return pl.Trainer(enable_progress_bar=False, enable_model_summary=False, **options)


def select_classes(dataset, names):
    """Return a datamodule whose classes are `names`, in the order of `dataset.classes`."""
    datamodule = WindowDataModule(validation_fraction=0)
    subset = replace(dataset.select_rows(dataset.targets < len(names)), classes=np.array(names))
    datamodule.set_training_data(subset)
    datamodule.test_dataset = subset
    return datamodule


@pytest.fixture(scope="module")
def datamodule():
    datamodule = ActionDataModule(DATA, batch_size=8, window=WINDOW, augmentation_count=3)
    datamodule.setup("fit")
    return datamodule


@pytest.fixture(scope="module")
def checkpoint_path(datamodule, tmp_path_factory):
    module = ActionModule(OmegaConf.create(NETWORK), streams=["joints"])
    trainer = make_trainer(callbacks=[pl.callbacks.EarlyStopping("val/loss")])
    trainer.fit(module, datamodule=datamodule)
    trainer.save_checkpoint(path := tmp_path_factory.mktemp("checkpoint") / "model.ckpt")
    return path


@pytest.fixture
def module(checkpoint_path, datamodule):
    datamodule.trainer = None
    return ActionModule.load_from_checkpoint(checkpoint_path)


def test_batches_have_documented_shapes_and_masks(datamodule, module):
    for stage in ("train", "val", "test", "predict"):
        batch = next(iter(getattr(datamodule, f"{stage}_dataloader")()))
        assert batch["keypoints"].shape == batch["keypoints_mask"].shape == (8, 8, 33, 4)
        assert batch["objects"].shape == batch["objects_mask"].shape == (8, 6, 16, 6)
        assert (batch["label"].shape, batch["label"].dtype) == ((8,), torch.int64)
        assert all(tensor.isfinite().all() for tensor in batch.values())
        assert (
            not batch["objects_mask"].all() and not batch["objects"][~batch["objects_mask"]].any()
        )


def test_stages_have_disjoint_homes(datamodule):
    datasets = map(datamodule.get_dataset, ("fit", "validate", "test"))
    groups = [np.unique(dataset.groups) for dataset in datasets]
    assert sorted(np.concatenate(groups)) == [0, 1, 2, 3]
    assert datamodule.test_items["home"].nunique() == 1


def test_logged_metrics_match_scikit_learn_on_raw_batches(datamodule, module):
    batch = next(iter(datamodule.test_dataloader()))
    expected = module.eval().predict_step(batch)
    trainer = make_trainer()
    (metrics,) = trainer.test(module, datamodule=datamodule, verbose=False)
    probabilities = torch.cat(trainer.predict(module, datamodule=datamodule))
    torch.testing.assert_close(probabilities, expected, atol=1e-4, rtol=0)
    y_true, y_pred = datamodule.test_items["label"], np.array(module.classes)[expected.argmax(1)]
    assert metrics["test/accuracy"] == pytest.approx(accuracy_score(y_true, y_pred))
    assert metrics["test/f1"] == pytest.approx(f1_score(y_true, y_pred, average="weighted"))


def test_trainer_resumes_from_checkpoint(datamodule, module, checkpoint_path):
    trainer = make_trainer(max_epochs=3, precision="bf16-mixed", gradient_clip_val=1)
    trainer.fit(module, datamodule=datamodule, ckpt_path=checkpoint_path)
    assert trainer.global_step == 6 and trainer.callback_metrics["val/loss"].isfinite()


def test_new_classes_keep_the_weights_of_shared_classes(datamodule, module):
    old_network, shared_class = module.network, module.classes[5]
    module.adapt_to_dataset(
        select_classes(datamodule.train_dataset, ["a", shared_class]).train_dataset
    )
    assert module.classes == ["a", shared_class] and module.network.head.out_features == 2
    assert torch.equal(module.network.head.weight[1], old_network.head.weight[5])
    assert torch.equal(module.network.body.weight, old_network.body.weight)


def test_test_labels_are_matched_by_name(datamodule, module):
    module.network.head.bias.data[5] = 1e4
    subset = select_classes(datamodule.train_dataset, module.classes[5:7])
    assert make_trainer().test(module, subset, verbose=False)[0]["test/accuracy"] == 0.5
    with pytest.raises(HomeactError, match="no logit for the classes a, b"):
        make_trainer().test(module, select_classes(datamodule.train_dataset, ["a", "b"]))


def test_testing_on_training_recordings_warns(module, caplog):
    make_trainer().test(module, ActionDataModule(DATA, window=WINDOW, fold=1), verbose=False)
    assert "trained on 8 of the 8 test recordings" in caplog.text


def test_other_window_steps_are_rejected(module):
    with pytest.raises(HomeactError, match=r"window\.steps"):
        make_trainer().fit(module, ActionDataModule(DATA | {"homes": 2}))


def test_multilabel_datamodule_trains_sigmoid_outputs():
    datamodule = ActionDataModule(DATA | {"homes": 3}, window=WINDOW, multilabel=True)
    module, trainer = ActionModule(NETWORK, streams=["joints"]), make_trainer()
    trainer.fit(module, datamodule)
    batch = next(iter(datamodule.test_dataloader()))
    assert batch["label"].shape == batch["weight"].shape == (len(batch["index"]), 8)
    torch.testing.assert_close(module.predict_step(batch), module(batch).sigmoid())
    assert 0 <= trainer.test(module, datamodule, verbose=False)[0]["test/f1"] <= 1


@pytest.mark.parametrize("target", ["pathlib.Path", "os.getcwd", "homeact.io.atomic.write_text"])
def test_checkpoint_cannot_call_other_code(checkpoint_path, target):
    checkpoint = torch.load(checkpoint_path, weights_only=True)
    checkpoint["hyper_parameters"]["loss"] = {"_target_": target}
    torch.save(checkpoint, buffer := io.BytesIO())
    buffer.seek(0)
    with pytest.raises(HomeactError, match=f"would call {target}"):
        ActionModule.load_from_checkpoint(buffer)


def test_unusable_checkpoint_is_explained(checkpoint_path, tmp_path):
    torch.save({"state_dict": {"weight": torch.ones(1)}}, "old.ckpt")
    (tmp_path / "cut.ckpt").write_bytes(checkpoint_path.read_bytes()[:5000])
    for path, message in [("old.ckpt", "format 1"), ("cut.ckpt", "truncated"), (".", "not a file")]:
        with pytest.raises(HomeactError, match=message):
            ActionModule.load_from_checkpoint(path)


def test_format_2_checkpoint_predicts_as_when_it_was_saved():
    module = ActionModule.load_from_checkpoint(FIXTURE_PATH)
    joints = torch.linspace(-1, 1, 8 * 57).reshape(1, 8, 57)
    probabilities = module.predict_step({"joints/sequence": joints})[0]
    assert module.classes[:2] == ["drinking", "lying_on_bed"] and module.training_digests
    assert probabilities[:2].tolist() == pytest.approx([0.1068, 0.1064], abs=1e-4)
