import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import homeact
from homeact.cli.dispatch import dispatch_command
from homeact.errors import HomeactError
from homeact.io.recording_npz import save_recording
from tests.runtime import factories

FIXTURES = Path(__file__).parents[1] / "fixtures"
NEW_HOME = {"name": "keypoints", "root": "home"}
TRAINING_DATA = {"_target_": "tests.runtime.factories.make_three_action_dataset"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return factories.get_small_run(tmp_path_factory)


def write_clips(actions_by_path):
    for path, action in actions_by_path.items():
        Path("home", path).parent.mkdir(parents=True, exist_ok=True)
        save_recording(Path("home", path), factories.make_clip(action, seconds=4.0))


def test_new_home_is_scored_with_classes_that_either_side_lacks(run, capsys):
    write_clips(
        {
            "Using_Laptop/a.npz": "using_laptop",
            "working_out/b.npz": "working_out",
            "working_out/mislabeled.npz": "lying_on_bed",
            "<reading>/c.npz": "reading",
        }
    )
    Path("home/working_out/broken.npz").write_text("not a recording")
    files = [(path.relative_to("home"), path.parent.name) for path in Path("home").glob("*/*")]
    pd.DataFrame(files, columns=["path", "label"]).to_csv("home/labels.csv", index=False)
    dispatch_command("evaluate", [f"run={run}", "data=clips", "data.root=home", "out=out"])
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert (metrics["accuracy"], metrics["model_classes_accuracy"]) == (2 / 5, 2 / 4)
    assert metrics["classes_not_in_model"] == ["<reading>"]
    assert metrics["classes_not_in_data"] == ["lying_on_bed"]
    assert metrics["leaks"] is False and metrics["timeline"] is None
    assert "the model lacks the class" in capsys.readouterr().out
    predictions = pd.read_csv("out/predictions.csv").set_index("path")
    assert predictions["predicted"]["working_out/broken.npz"] == "(no data)"
    clips = homeact.predict("home/working_out/b.npz", run).clips
    assert predictions["confidence"]["working_out/b.npz"] == pytest.approx(
        clips["confidence"].item(), abs=1e-4
    )
    assert "<reading>" not in Path("out/report.html").read_text()
    figure = ElementTree.parse("out/report_files/confusion_matrix.svg")
    assert "<reading>" in figure.getroot().itertext()
    confusion = pd.read_csv("out/report_files/confusion_matrix.csv", index_col="label")
    assert confusion.loc["working_out"].tolist() == [0, 1, 0, 1]


def test_training_data_is_detected_by_a_run_and_by_its_bundle(run):
    result = homeact.evaluate(run, TRAINING_DATA)
    assert result.metrics["leaks"] and result.predictions["in_training"].all()
    assert [fold["name"] for fold in result.metrics["folds"]] == ["home1", "home2", "home3"]
    homeact.export(run, "bundle", perception_models=False)
    metrics = homeact.evaluate("bundle", TRAINING_DATA).metrics
    assert metrics["leaks"] and metrics["cautions"][0].startswith("At least")
    assert metrics["accuracy"] == result.metrics["accuracy"]


def test_renamed_training_file_is_detected(run):
    write_clips({"working_out/new.npz": "working_out"})
    recording = factories.make_three_action_dataset().recordings["home2/working_out/1"]
    save_recording(Path("home/working_out/renamed.npz"), recording)
    assert homeact.evaluate(run, NEW_HOME).predictions["in_training"].tolist() == [False, True]


@pytest.mark.parametrize("kind", ["run", "bundle"])
def test_format_1_model_is_scored_and_unchanged(kind):
    model = shutil.copytree(FIXTURES / "v1" / kind, kind)
    write_clips({f"{action}/a.npz": action for action in factories.ACTIONS})
    metrics = homeact.evaluate(model, NEW_HOME).metrics
    assert (metrics["accuracy"], metrics["leaks"]) == (1, None)
    assert any("cannot be ruled out" in warning for warning in metrics["cautions"])
    assert len(list(Path(kind).iterdir())) == len(list((FIXTURES / "v1" / kind).iterdir()))


def test_output_never_replaces_a_run_or_user_file(tmp_path_factory):
    run = factories.copy_small_run(tmp_path_factory, Path())
    write_clips({"working_out/a.npz": "working_out"})
    Path("notes").mkdir()
    Path("notes/report.html").write_text("user file")
    for out in (run, "notes"):
        with pytest.raises(HomeactError, match="Choose another out="):
            homeact.evaluate(run, NEW_HOME, out, overwrite=True)
    homeact.evaluate(run, NEW_HOME, "out")
    with pytest.raises(HomeactError, match="overwrite=true"):
        homeact.evaluate(run, NEW_HOME, "out")
    assert homeact.evaluate(run, NEW_HOME, "out", overwrite=True).metrics["accuracy"] == 1


def test_feature_table_is_read_with_the_model_columns_and_its_own_test_set(run):
    labels = np.tile(["low", "high"], 30)
    values = np.random.default_rng(0).normal(size=(60, 2)) + [8, -8] * (labels == "high")[:, None]
    rows = pd.DataFrame(values, columns=["u", "v"]).assign(label=labels)
    rows = rows.assign(split=np.where(rows.index < 40, "train", "test"))
    rows.to_csv("rows.csv", index=False)
    rows[["v", "u", "label", "split"]].assign(w=values[:, 0] ** 2).to_csv("new.csv", index=False)
    table_run = homeact.train({"name": "table", "root": "rows.csv"}, model="knn", explain=False)
    metrics = homeact.evaluate(table_run.folder, {"name": "table", "root": "new.csv"}).metrics
    assert (metrics["items"], metrics["accuracy"], metrics["leaks"]) == (20, 1, False)
    with pytest.raises(HomeactError, match="reads mediapipe33 keypoints, but data=table"):
        homeact.evaluate(run, {"name": "table", "root": "rows.csv"})
