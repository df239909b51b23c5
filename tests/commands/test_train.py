import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import homeact
from homeact.cli.main import main
from homeact.data.simulated import simulate
from homeact.errors import HomeactError
from homeact.io.recording_npz import save_recording
from homeact.models.kernel_fusion import KernelFusion
from homeact.runtime.bundle import load_bundle
from homeact.structures.recording import Recording

SMALL_DATA = {"homes": 3, "clips_per_action": 2, "seconds": 4.0}


def make_keypoints_config(root):
    return {"name": "keypoints", "root": root}


def write_clips(directory, clip_counts):
    """Write a directory per label, with `clip_counts[label]` simulated clips of one action."""
    dataset = simulate(homes=2, clips_per_action=3, seconds=4.0, seed=0)
    for (label, clip_count), (_, items) in zip(
        clip_counts.items(), dataset.items.groupby("label"), strict=False
    ):
        for index, path in enumerate(items["path"][:clip_count]):
            save_recording(directory / label / f"{index}.npz", dataset.recordings[path])
    return directory


def test_run_writes_documented_outputs():
    run = homeact.train(SMALL_DATA, out="run", areas={"reading": "library", "drinking": None})
    metrics = json.loads((run.folder / "metrics.json").read_text())
    assert list(metrics)[:8] == [
        "accuracy",
        "auc",
        "recall",
        "precision",
        "f1",
        "kappa",
        "mcc",
        "fit_seconds",
    ]
    table = pd.read_csv(run.folder / "predictions.csv")
    assert list(table)[:3] == ["path", "label", "predicted"]
    assert len(table) == 48 and table.groupby("home")["fold"].nunique().max() == 1
    assert metrics["accuracy"] == pytest.approx((table["label"] == table["predicted"]).mean())
    assert metrics["accuracy"] > 0.5
    assert set(metrics["ablations"]) == {"only pose", "only objects"}
    page = (run.folder / "report.html").read_text()
    assert (
        "simulated" in page and "library" in page and "http" not in page.replace("http-equiv", "")
    )
    areas = load_bundle(run.folder).areas
    assert (areas["reading"], areas["lying_on_bed"], areas.get("drinking")) == (
        "library",
        "bedroom",
        None,
    )
    with pytest.raises(HomeactError, match="already holds"):
        homeact.train(SMALL_DATA, out="run")


def test_model_without_a_network_trains_without_importing_torch():
    data = {"homes": 2, "clips_per_action": 1, "seconds": 2.0}
    script = (
        f"import sys, homeact; homeact.train({data}, model='kernel', explain=False)\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_corrupt_or_empty_clip_is_scored_and_does_not_abort(tmp_path):
    clips = write_clips(tmp_path / "my clips, [1]", {"<b>": 6, "=1+1": 6, "rare": 1})
    (clips / "<b>" / "broken.npz").write_text("not a recording")
    save_recording(clips / "<b>" / "empty.npz", Recording(4.0))
    files = [(path.relative_to(clips), path.parent.name) for path in sorted(clips.glob("*/*"))]
    pd.DataFrame(files, columns=["path", "label"]).to_csv(clips / "labels.csv", index=False)
    run = homeact.train(clips / "labels.csv", explain=False)
    assert run.metrics["items"] == 15
    assert run.metrics["classes"]["rare"]["recall"] == 0
    assert any(warning.startswith("rare:") for warning in run.metrics["cautions"])
    page = (run.folder / "report.html").read_text()
    assert "&lt;b&gt;/broken.npz" in page and "<td><b>" not in page
    assert ",=1+1" not in (run.folder / "predictions.csv").read_text()


def test_random_labels_score_at_chance(monkeypatch):
    dataset = simulate(homes=4, clips_per_action=3, seconds=8.0, seed=0)
    labels = np.random.default_rng(0).choice(["a", "b", "c", "d"], len(dataset.items))
    shuffled = replace(dataset, items=dataset.items.assign(label=labels))
    monkeypatch.setattr("homeact.data.simulated.shuffled", lambda: shuffled, raising=False)
    run = homeact.train({"_target_": "homeact.data.simulated.shuffled"}, explain=False)
    assert run.metrics["accuracy"] < 0.4


def test_completed_folds_are_not_refitted(monkeypatch):
    fits, fit = [], KernelFusion.fit
    monkeypatch.setattr(KernelFusion, "fit", lambda *args: fits.append(fit(*args)))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("homeact.training.run.write_report", lambda *args: 1 / 0)
        homeact.train(SMALL_DATA, explain=False)
    fits.clear()
    assert homeact.train(SMALL_DATA, explain=False).metrics["items"] == 48
    assert len(fits) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trian"], "Did you mean train?"),
        (["train", "model=lsmt"], "Did you mean lstm?"),
        (["train", "modle=lstm"], "Did you mean model?"),
        (["train", "trainer.max_epoch=1"], "Did you mean max_epochs?"),
        (["train", "data=clips"], "needs data.root"),
        (["train", "data=clips", "data.root=no such, [földer]"], "no such, [földer]"),
        (["train", "data=keypoints", "data.root=one"], "only one class"),
        (["train", "features=appearance"], "none of the feature streams"),
        (["train", "window.steps=many"], "window"),
        (["train", "model=svm", "model.estimator.C=-1"], "'C' parameter"),
    ],
)
def test_invalid_argument_prints_one_line_and_exits_with_2(
    arguments, message, tmp_path, monkeypatch, capsys
):
    write_clips(tmp_path / "one", {"reading": 2})
    monkeypatch.setattr(sys, "argv", ["homeact", *arguments])
    assert main() == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not list(tmp_path.glob("checkpoints/*"))


def test_teach_adds_a_class_and_preserves_existing_ones(tmp_path):
    dataset = simulate(homes=4, clips_per_action=4, seconds=4.0, seed=0)
    for index, item in dataset.items.iterrows():
        subset = "new" if item["label"] == "working_out" else "old"
        subset = "test" if item["home"] == dataset.items["home"][0] else subset
        save_recording(
            tmp_path / subset / item["label"] / f"{index}.npz", dataset.recordings[item["path"]]
        )
    run = homeact.train(make_keypoints_config("old"), explain=False)
    shutil.rmtree("old")
    taught = homeact.teach(run.folder, make_keypoints_config("new"))
    assert taught.areas["working_out"] == "exercise area"
    before, after = (homeact.predict("test", bundle=model.folder).clips for model in (run, taught))
    is_new = after["path"].str.contains("working_out")
    assert (after["predicted"][is_new] == "working_out").mean() >= 0.75
    assert (after["predicted"] == before["predicted"])[~is_new].mean() > 0.9
    with pytest.raises(HomeactError, match="already knows working_out"):
        homeact.teach(taught.folder, make_keypoints_config("new"))


def test_training_on_real_spans_recalls_falls(real_data):
    run = homeact.train(real_data / "homes/spans.csv", explain=False)
    assert run.metrics["grouped_by"] == "person"
    # person2 and person3 were filmed in the same room, so they share a scene and a fold.
    people_by_fold = sorted(map(sorted, run.predictions.groupby("fold")["person"].unique()))
    assert people_by_fold == [["person1"], ["person2", "person3"], ["person4"]]
    assert run.metrics["classes"]["falling"]["recall"] > 0.7
