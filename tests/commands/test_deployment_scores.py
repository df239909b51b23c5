"""`train`, `evaluate` and `predict labels=` report the same figures for one held-out home."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import homeact
from homeact.data.simulated import simulate
from homeact.io.recording_npz import save_recording
from homeact.structures.recording import concatenate_recordings
from tests.runtime.factories import ACTIONS, shift_time

CLIP_SECONDS = 6.0
UNLABELED_ACTION = "drinking"
SCORES = ("time_precision", "time_recall", "frame_map", "f1_at_25", "frame_accuracy")


def write_untrimmed_homes():
    """Write three simulated files per home, each with every action and an unlabeled one."""
    clips, rows = simulate(homes=4, clips_per_action=3, seconds=CLIP_SECONDS).recordings, []
    for home in ("home1", "home2", "home3", "home4"):
        Path(home).mkdir()
        for number in (1, 2, 3):
            actions, path = ACTIONS[:], f"{home}/{number}.npz"
            actions.insert(number, UNLABELED_ACTION)
            starts = [CLIP_SECONDS * index for index in range(len(actions))]
            spans = list(zip(actions, starts, strict=True))
            parts = [
                shift_time(clips[f"{home}/{action}/{number}"], start) for action, start in spans
            ]
            save_recording(Path(path), concatenate_recordings(parts))
            rows += [(path, start, start + CLIP_SECONDS, action, home) for action, start in spans]
    table = pd.DataFrame(rows, columns=["path", "start", "end", "label", "home"])
    table = table[table["label"] != UNLABELED_ACTION]
    table.to_csv("all.csv", index=False)
    table[table["home"] != "home4"].to_csv("others.csv", index=False)
    table[table["home"] == "home4"].to_csv("home4.csv", index=False)


def test_held_out_home_scores_the_same_in_train_evaluate_and_predict():
    write_untrimmed_homes()
    options = {"model": "kernel", "explain": False}
    run = homeact.train("all.csv", "all", **options)
    (reported,) = (fold["timeline"] for fold in run.metrics["folds"] if fold["name"] == "home4")
    homeact.train("others.csv", "others", **options)
    predicted = homeact.predict("home4", "others", labels="home4.csv").scores
    evaluated = homeact.evaluate("others", "home4.csv").metrics["timeline"]

    assert predicted["time_recall"] > 0.5
    assert {key: evaluated[key] for key in predicted} == pytest.approx(predicted)
    # The classifier is the same, but its thresholds come from other held-out folds.
    assert [reported[key] for key in SCORES] == pytest.approx(
        [predicted[key] for key in SCORES], abs=0.1
    )
    assert (reported["hours"], reported["labeled_seconds"]) == pytest.approx((72 / 3600, 54))

    page = Path("all/report.html").read_text("utf-8")
    assert page.index("false alarms per hour") < page.index("Accuracy:")
    assert "home4/3.npz" in ElementTree.parse("all/report_files/timeline.svg").getroot().itertext()
    folds = pd.read_csv("all/report_files/timeline_folds.csv", index_col="name")
    assert folds["time_recall"]["home4"] == pytest.approx(reported["time_recall"])


def test_run_of_a_label_column_is_one_span_although_it_is_loaded_in_pieces():
    labels = np.repeat(np.tile(["low", "high"], 4), 100)
    values = 3 * (labels == "high")[:, None] + np.random.default_rng(0).normal(0, 0.1, (800, 2))
    rows = pd.DataFrame(values, columns=["u", "v"]).assign(time=np.arange(800) / 5, label=labels)
    rows.to_csv("sensor.csv", index=False)
    data = {"name": "table", "root": "sensor.csv"}
    run = homeact.train(data, model="logistic", explain=False)
    assert run.metrics["items"] > 8
    for metrics in (run.metrics, homeact.evaluate(run.folder, data).metrics):
        assert metrics["timeline"]["labeled_seconds"] == pytest.approx(8 * 99 / 5)
        assert metrics["timeline"]["f1_at_50"] == 1
