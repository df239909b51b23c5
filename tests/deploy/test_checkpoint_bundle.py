import shutil

import numpy as np
import onnxruntime
import pytest
import pytorch_lightning as pl
import torch

import homeact
from homeact import ActionDataModule, ActionModule
from homeact.data.feature_store import FeatureStore
from homeact.deploy.checkpoint_bundle import convert_checkpoint
from homeact.errors import HomeactError
from homeact.models.lightning_classifier import LightningClassifier
from homeact.runtime.bundle import load_bundle

DATA = {"name": "simulated", "homes": 2, "clips_per_action": 1, "seconds": 2.0}


class KeypointNetwork(torch.nn.Module):
    def __init__(self, examples=None, class_count=8):
        super().__init__()
        self.linear = torch.nn.Linear(33 * 4, class_count)

    def forward(self, batch):
        keypoints = torch.where(batch["keypoints_mask"], batch["keypoints"] / 300, -1.0)
        return self.linear(keypoints.mean(dim=1).flatten(1))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fit")
    datamodule = ActionDataModule(data=DATA, cache=directory / "cache")
    module = ActionModule({"_target_": f"{__name__}.KeypointNetwork"})
    trainer = pl.Trainer(
        max_steps=1,
        accelerator="cpu",
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(module, datamodule=datamodule)
    trainer.save_checkpoint(directory / "last.ckpt")
    return module.eval(), next(iter(datamodule.train_dataloader())), directory / "last.ckpt"


def test_exported_checkpoint_accepts_a_datamodule_batch(fitted):
    module, batch, path = fitted
    result = homeact.export(path, "exported", format="onnx")
    session = onnxruntime.InferenceSession(result.folder / "model.onnx")
    inputs = {value.name: batch[value.name].numpy() for value in session.get_inputs()}
    assert list(inputs) == ["keypoints", "keypoints_mask"]
    assert result.classes == module.classes
    expected = module.predict_step(batch).detach()
    np.testing.assert_allclose(session.run(["probabilities"], inputs)[0], expected, atol=1e-4)


def test_checkpoint_stands_for_its_directory_only_if_the_weights_match(fitted, tmp_path):
    module, _, path = fitted
    run = homeact.export(module, "run").folder
    shutil.copy(path, run / "model.ckpt")
    assert convert_checkpoint(run / "model.ckpt", tmp_path).folder == run

    checkpoint = torch.load(path)
    checkpoint["state_dict"]["network.linear.bias"][0] += 1
    torch.save(checkpoint, run / "model.ckpt")
    bundle = load_bundle(homeact.export(run / "model.ckpt", "changed").folder)
    windows, original = load_bundle(run).reference_batch
    changed = LightningClassifier.from_module(ActionModule.load_from_checkpoint(run / "model.ckpt"))
    expected = changed.predict_proba(FeatureStore.from_windows(windows))
    assert not np.allclose(expected, original, atol=1e-2)
    np.testing.assert_allclose(bundle.predict(windows).probabilities, expected, atol=1e-4)


def test_unfitted_module_raises():
    with pytest.raises(HomeactError, match="datamodule=ActionDataModule"):
        homeact.export(ActionModule(KeypointNetwork()), "exported")
