"""The names that the user docs of release 0.1.0 show. Changing one needs an upgrade step."""

import ast
import inspect
import pkgutil
import shutil
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import homeact
from homeact.data.dataset import Dataset
from homeact.io.spans import read_spans
from homeact.mapping.area_file import load_areas
from homeact.perception.perceiver import Perceiver
from homeact.perception.settings import PerceptionSettings
from homeact.runtime.bundle import load_bundle
from homeact.runtime.stream import Stream
from homeact.structures.recording import Recording
from tests.perception.fakes import FakeModels, make_walking_frames, write_clip

FIXTURES = Path(__file__).parent / "fixtures"
TABLE = {"name": "table", "root": "rows.csv"}
FAST_SETTINGS = {"split": {"folds": 2}, "explain": False}
COMMAND_PARAMETERS = {
    "check": "data out model features split perception window trainer seed cache overwrite",
    "compare": "data out entries experiment only budget_seconds model features split perception "
    "window trainer areas tune folds explain seed cache overwrite",
    "convert": "data format perception cache out overwrite",
    "doctor": "perception source",
    "export": "run out perception_models overwrite",
    "extract": "data perception cache out overlay shard shards overwrite",
    "map": "bundle source map out areas keep_out speed pose poses mount calibration fov_degrees "
    "recorded image_topic info_topic depth_topic pose_topic map_frame robot_frame axes "
    "max_gap_seconds half_life_days min_seconds min_share robot_radius seed overwrite",
    "predict": "source bundle actions out overlay labels seconds reconnect_seconds cache overwrite",
    "record": "label source data person home takes seconds countdown keypoints_only perception",
    "teach": "bundle data out areas cache overwrite",
    "train": "data out model features split experiment perception window trainer areas tune folds "
    "explain seed cache overwrite",
}
KEYWORDS_BY_TARGET = {
    "homeact.models.tabular:Tabular": "streams estimator",
    "homeact.data.simulated:simulate": "homes clips_per_action seconds",
    "homeact.nets.mlp:mlp": "examples class_count width dropout",
    "homeact.models.classifier:Classifier.fit": "windows labels groups directory",
    "homeact.models.classifier:Classifier.predict_proba": "windows",
    "homeact.models.classifier:Classifier.export": "graph",
    "homeact.runtime.stream:Stream": "bundle",
    "homeact.runtime.stream:Stream.push": "rgb seconds",
    "homeact.runtime.stream:Stream.push_recording": "",
    "homeact.perception.perceiver:Perceiver": "settings",
    "homeact.perception.perceiver:Perceiver.step": "rgb seconds",
    "homeact.perception.settings:PerceptionSettings": "name pose_hz objects_hz max_people device "
    "precision encoders encoder_hz thumbnail_size",
}


class UserClassifier:
    """A least-squares linear classifier that uses only the documented interface."""

    thread_safe = True

    def fit(self, windows, labels, groups, folder=None):
        self.classes = np.unique(labels)
        self.inputs = windows.get_input_names(["channels"], "vector")
        targets = labels[:, None] == self.classes
        self.coefficients = np.linalg.lstsq(windows.get_matrix(self.inputs), targets)[0].astype(
            "f4"
        )

    def predict_proba(self, windows):
        scores = np.exp(np.nan_to_num(windows.get_matrix(self.inputs)) @ self.coefficients)
        return scores / scores.sum(axis=1, keepdims=True)

    def export(self, graph):
        features = graph.add_input_matrix(self.inputs, [len(self.coefficients)])
        features = graph.add_node(
            "Where", graph.add_node("IsNaN", features), np.float32(0), features
        )
        offset = np.zeros(len(self.classes), np.float32)
        return graph.add_node(
            "Softmax", graph.add_affine(features, self.coefficients, offset), axis=1
        )


@pytest.fixture
def _feature_table():
    targets = np.arange(60) % 2
    features = np.random.default_rng(0).normal(size=(60, 2)) + 10 * np.eye(2)[targets]
    table = pd.DataFrame(features, columns=["width", "height"])
    table = table.assign(label=np.array(["sit", "walk"])[targets], person=np.arange(60) // 10)
    table.to_csv("rows.csv", index=False)


def list_missing_attributes(instance, names):
    return [name for name in names.split() if not hasattr(instance, name)]


@pytest.mark.parametrize("name", COMMAND_PARAMETERS)
def test_command_keeps_its_parameters_in_order(name):
    expected = COMMAND_PARAMETERS[name].split()
    assert list(inspect.signature(getattr(homeact, name)).parameters)[: len(expected)] == expected


def test_no_submodule_shadows_a_command():
    submodule_names = {module.name for module in pkgutil.iter_modules(homeact.__path__)}
    assert submodule_names.isdisjoint(homeact.COMMANDS)


def test_every_command_is_exported_to_type_checkers():
    nodes = ast.walk(ast.parse(inspect.getsource(homeact)))
    exports = {
        (node.module, alias.asname)
        for node in nodes
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    }
    assert exports >= {(f"homeact.commands.{name}", name) for name in homeact.COMMANDS}


@pytest.mark.parametrize("target", KEYWORDS_BY_TARGET)
def test_target_accepts_its_keywords(target):
    parameters = inspect.signature(pkgutil.resolve_name(target)).parameters
    assert parameters.keys() >= set(KEYWORDS_BY_TARGET[target].split())


@pytest.mark.parametrize(
    ("data_class", "expected_names"),
    [
        (Dataset, "name items recordings media problems credit simulated"),
        (Recording, "seconds image_size people objects appearance channels thumbnails warning"),
    ],
)
def test_loader_result_keeps_its_fields_in_order(data_class, expected_names):
    expected = expected_names.split()
    assert [field.name for field in fields(data_class)][: len(expected)] == expected


@pytest.mark.usefixtures("_feature_table")
def test_copied_network_config_trains(monkeypatch):
    monkeypatch.setenv("HOMEACT_CONF", str(FIXTURES / "user_conf"))
    run = homeact.train(data=TABLE, model="copied_mlp", trainer={"max_epochs": 1}, **FAST_SETTINGS)
    assert load_bundle(run.folder).manifest.classes == ["sit", "walk"]


@pytest.mark.usefixtures("_feature_table")
def test_user_classifier_trains_and_exports():
    model = {"_target_": f"{__name__}.UserClassifier"}
    run = homeact.train(data=TABLE, model=model, out="run", **FAST_SETTINGS)
    assert run.metrics["accuracy"] == 1
    assert set(run.predictions) >= {"path", "label", "predicted"}
    assert (homeact.export(run="run").folder / "model.onnx").exists()


@pytest.mark.usefixtures("_feature_table")
def test_compare_result_keeps_its_attributes():
    result = homeact.compare(TABLE, entries=["knn", "naive_bayes"], **FAST_SETTINGS)
    assert set(result.table) >= {"name", "accuracy", "against_best"}
    assert (result.winner.folder / "metrics.json").exists()
    assert result.fair_accuracy == 1


def test_predict_result_keeps_its_attributes():
    result = homeact.predict(FIXTURES / "v1/recording.npz", bundle=FIXTURES / "v1/bundle")
    assert set(result.segments) >= set(pd.read_csv(FIXTURES / "v1/segments.csv"))
    assert set(result.clips) >= {"path", "predicted", "confidence"}
    assert (result.folder / "segments.csv").exists()


def test_stream_update_keeps_its_attributes(monkeypatch):
    FakeModels(monkeypatch)
    stream = Stream(load_bundle(FIXTURES / "v1/bundle"))
    updates = [stream.push(rgb, index / 10) for index, rgb in enumerate(make_walking_frames(40))]
    update = list(filter(None, updates))[-1]
    assert list_missing_attributes(update, "activities ended seen") == []
    assert list_missing_attributes(update.activities[0], "person action area confidence") == []
    assert stream.finish()


def test_perceiver_output_keeps_its_attributes(monkeypatch):
    FakeModels(monkeypatch)
    write_clip("clip.mp4", make_walking_frames())
    *_, (_, recording) = Perceiver(PerceptionSettings()).observe("clip.mp4")
    assert list_missing_attributes(recording.people, "sampled person keypoints") == []


def test_area_map_keeps_its_queries():
    shutil.copytree(FIXTURES / "v1/area_map", "map")
    for area_map in (load_areas("map"), homeact.map(out="map")):
        assert len(area_map.where_is("the reading area").goal) == 3
        assert area_map.area_at(6.4, 0.7).name == "study room"
        assert area_map.area_at(6.4, 0.7) in area_map.areas_at(6.4, 0.7)


def test_read_spans_keeps_its_column_order():
    Path("labels.csv").write_text("label,end,start,path\nsit,2,1,a.mp4\n")
    assert list(read_spans(Path("labels.csv")))[:4] == ["path", "start", "end", "label"]
