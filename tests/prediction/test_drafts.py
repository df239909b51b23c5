import json
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import pandas as pd
import pympi
import pytest

import homeact
from homeact.data.labels.annotations import find_video_label_files
from homeact.data.loaders.clips import load_clips
from homeact.errors import HomeactError
from homeact.prediction import files
from homeact.runtime.segmenter import Segment
from tests.perception.fakes import FakeModels, make_frame, make_walking_frames, write_clip
from tests.runtime import factories

VIDEO = "Zoë & co/100% a?b #1.mp4"
DRAFT = [(0.0, 1.5, "lying_on_bed"), (0.5, 1.0, "using_laptop"), (1.5, 2.0, "working_out")]
CORRECTED = [(0.0, 1.5, "lying_on_bed"), (0.2, 0.8, "reading"), (0.5, 1.0, "using_laptop")]


@pytest.fixture
def run_predict(tmp_path_factory, monkeypatch):
    FakeModels(monkeypatch)
    segments = [Segment(0, *span, None, 0.9) for span in DRAFT]
    segments.append(Segment(1, 0.0, 2.0, "unknown", None, 0.1))
    monkeypatch.setattr(files, "segment_steps", lambda *_: segments)
    Path("videos", VIDEO).parent.mkdir(parents=True)
    write_clip(Path("clip.mp4"), make_walking_frames(50))
    Path("clip.mp4").rename(Path("videos", VIDEO))
    run = factories.get_small_run(tmp_path_factory)
    return lambda out="out", **options: homeact.predict("videos", run, out=out, **options)


def load_spans(root):
    dataset = load_clips(root, overlaps="keep")
    assert [path.resolve() for path in dataset.media.values()] == [Path("videos", VIDEO).resolve()]
    rows = dataset.items[["start", "end", "label"]].round(3).itertuples(index=False)
    return sorted(map(tuple, rows))


def test_elan_draft_corrected_with_pympi_loads_as_it_is(run_predict):
    run_predict()
    path = Path("out/drafts/elan", f"{VIDEO}.eaf")
    assert load_spans("out/drafts/elan") == DRAFT
    document = pympi.Elan.Eaf(str(path))
    assert [document.get_annotation_data_for_tier(tier) for tier in document.tiers] == [
        [(0, 1500, "lying_on_bed"), (1500, 2000, "working_out")],
        [(500, 1000, "using_laptop")],
        [],
    ]
    document.remove_annotation("actions", 1800)
    document.add_annotation("actions 3", 200, 800, "reading")
    path.unlink()
    document.to_file(str(path))
    assert load_spans("out/drafts") == CORRECTED

    with pytest.raises(HomeactError, match="was edited"):
        run_predict(overwrite=True)
    shutil.move("out/drafts", "corrected")
    run_predict(overwrite=True)
    assert load_spans("corrected") == CORRECTED


@pytest.mark.parametrize("export_format", ["JSON", "JSON_MIN"])
def test_label_studio_export_of_corrected_draft_loads_as_it_is(run_predict, export_format):
    run_predict()
    directory = Path("out/drafts/label_studio")
    (task,) = json.loads((directory / "tasks.json").read_text("utf-8"))
    config = ElementTree.parse(directory / "config.xml")
    assert [label.get("value") for label in config.iter("Label")] == factories.ACTIONS
    assert parse_qs(urlsplit(task["data"]["video"]).query) == {"d": [f"videos/{VIDEO}"]}
    results = task["predictions"][0]["result"]
    assert {result["from_name"] for result in results} == {
        config.find("TimelineLabels").get("name")
    }
    assert results[1]["value"]["ranges"] == [{"start": 16, "end": 30}]
    with pytest.raises(HomeactError, match="nobody has submitted"):
        load_clips(directory / "tasks.json")

    value = {"ranges": [{"start": 7, "end": 24}], "timelinelabels": ["reading"]}
    corrected = [*results[:2], results[2] | {"value": value}]
    annotation = {"result": corrected, "was_cancelled": False, "prediction": task["predictions"][0]}
    exports = {
        "JSON": {"id": 1, "data": task["data"], "annotations": [annotation], "predictions": [1]},
        "JSON_MIN": task["data"] | {"id": 1, "actions": [entry["value"] for entry in corrected]},
    }
    (directory / "export.json").write_text(json.dumps([exports[export_format]]))
    assert load_spans(directory / "export.json") == load_spans(directory) == CORRECTED


@pytest.mark.parametrize("root", ["out/drafts/elan", "export.json"])
def test_export_trains_with_its_concurrent_actions_and_no_settings(run_predict, root):
    frames = [make_frame(200 - index, top=5, size=(30, 70)) for index in range(50)]
    write_clip(Path("videos/second.mp4"), frames)
    run_predict()
    tasks = json.loads(Path("out/drafts/label_studio/tasks.json").read_text("utf-8"))
    export = [{"data": task["data"], "annotations": task["predictions"]} for task in tasks]
    Path("export.json").write_text(json.dumps(export))
    predictions = homeact.train(root, model="knn", explain=False).predictions
    spans = predictions[["start", "end", "label"]].round(3).itertuples(index=False)
    assert sorted(map(tuple, spans)) == sorted(2 * DRAFT)


def test_drafts_below_a_labeled_directory_do_not_replace_its_labels(run_predict):
    run_predict(out="videos/out")
    assert find_video_label_files(Path("videos")) == []


def test_overlay_captions_list_every_concurrent_action(run_predict, monkeypatch):
    captions = {}

    def record_captions(source, recording, output_path, get_captions):
        captions.update({timestamp: get_captions(timestamp)[0] for timestamp in (0.7, 1.5)})

    monkeypatch.setattr("homeact.visualization.overlay.write_overlay", record_captions)
    run_predict(overlay=True)
    assert captions == {0.7: "lying_on_bed 90%\nusing_laptop 90%", 1.5: "working_out 90%"}
    assert len(pd.read_csv("out/segments.csv")) == 4
