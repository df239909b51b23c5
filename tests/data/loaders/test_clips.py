from pathlib import Path

import numpy as np
import pytest

from homeact.data.loaders.clips import load_clips
from homeact.data.prepare import extract_missing_recordings
from homeact.errors import HomeactError
from homeact.io.video.writer import write_video
from homeact.perception import extraction
from homeact.perception.settings import PerceptionSettings
from homeact.structures.recording import Recording


def create_files(*names, table=None):
    for name in names:
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Path("set", name).touch()
    if table:
        Path("set/labels.csv").write_text(table)


def get_item_rows(dataset, *columns):
    return dataset.items[list(columns)].to_numpy().tolist()


def format_issues(dataset):
    return "\n".join(f"{issue.path}: {issue.reason}" for issue in dataset.problems)


def test_subdirectories_are_labels_and_unlabeled_clip_is_reported():
    create_files(
        "read/a.mp4",
        "read/anna/b.JPG",
        "Read /c.mp4",
        "sleep/a.mp4",
        "unlabeled.mp4",
        "sleep/.x.mp4",
    )
    dataset = load_clips("set")
    assert get_item_rows(dataset, "path", "label") == [
        ["Read /c.mp4", "read"],
        ["read/a.mp4", "read"],
        ["read/anna/b.JPG", "read"],
        ["sleep/a.mp4", "sleep"],
    ]
    assert "unlabeled.mp4: skipped" in format_issues(dataset)
    assert "'read' and 'Read ' are merged into one label" in format_issues(dataset)


@pytest.mark.parametrize(("other_split", "expected_split"), [("test", "train"), ("train", "test")])
def test_validation_split_is_test_set_only_without_test_directory(other_split, expected_split):
    create_files(f"{other_split}/read/a.mp4", "val/read/b.mp4")
    assert get_item_rows(load_clips("set"), "label", "split") == [
        ["read", other_split],
        ["read", expected_split],
    ]


def test_label_table_takes_precedence_over_subdirectories():
    table = "path,label,person,home\nanna/a.mp4,read,Anna,\n./anna/../anna/b.mp4,eat,anna ,\n"
    create_files("anna/a.mp4", "anna/b.mp4", "anna/c.mp4", table=table)
    dataset = load_clips("set")
    assert get_item_rows(dataset, "path", "label", "person") == [
        ["anna/a.mp4", "read", "Anna"],
        ["anna/b.mp4", "eat", "Anna"],
    ]
    assert "home" not in dataset.items
    assert "anna/c.mp4: skipped" in format_issues(dataset)


@pytest.mark.parametrize("header", ["pth,label", "path,lable"])
def test_invalid_label_table_raises_instead_of_using_subdirectories(header):
    create_files("anna/a.mp4", table=f"{header}\nanna/a.mp4,read\n")
    with pytest.raises(HomeactError, match=r"labels\.csv has no"):
        load_clips("set")


def test_paths_from_another_machine_resolve_only_to_matching_files():
    rows = [r"C:\Study\Anna\a.MP4,x", "b,y", "carl/a.mp4,z", "carl/b.mp4,z", "a.mp4,z"]
    create_files("anna/a.mp4", "ben/a.mp4", "ben/b.mp4", table="\n".join(["path,label", *rows]))
    with pytest.raises(HomeactError, match=r"line 6: a\.mp4 could be"):
        load_clips("set/labels.csv")
    dataset = load_clips("set/labels.csv", skip_bad_rows=True)
    assert list(dataset.media) == ["anna/a.mp4", "ben/b.mp4", "carl/a.mp4", "carl/b.mp4"]
    assert "skipped line 6" in format_issues(dataset)


def test_corrected_predictions_load_without_track_ids_as_person():
    header = "path,person,start,end,action,area,confidence\n"
    rows = "a.mp4,0,0,2,read,study,0.9\na.mp4,1,2,3,eat,,0.8\nb.jpg,0,0,0,eat,,1\n"
    create_files("a.mp4", "b.jpg", table=header + rows)
    dataset = load_clips("set")
    assert dataset.items["label"].tolist() == ["read", "eat", "eat"]
    assert "person" not in dataset.items


def test_source_column_is_kept_when_each_class_has_one_source():
    rows = "path,label,source\na.mp4,read,mon\nb.mp4,read,mon\nc.mp4,eat,tue\n"
    create_files("a.mp4", "b.mp4", "c.mp4", table=rows)
    assert load_clips("set").items["source"].tolist() == ["mon", "mon", "tue"]


@pytest.mark.parametrize("layout", ["{}/{}", "{}/videos/{}", "{}/{}/monday", "train/{}/{}"])
def test_directories_below_the_labels_become_sources(layout):
    pairs = [[label, name] for label in ("eat", "read") for name in ("anna", "ben")]
    create_files(*(f"{layout.format(*pair)}/a.mp4" for pair in pairs))
    assert get_item_rows(load_clips("set"), "label", "source") == pairs


def test_extra_directory_does_not_turn_train_and_test_into_labels():
    create_files("train/read/a.mp4", "test/read/b.mp4", "unsorted/c.mp4")
    with pytest.raises(HomeactError, match=r"unsorted/c\.mp4 is not in train/LABEL"):
        load_clips("set")


def test_background_covers_unlabeled_time_but_not_conflicting_labels():
    rows = "a.mp4,2,3,read,anna\na.mp4,3.5,5,eat,anna\na.mp4,3.5,5,sit,anna\n"
    create_files("a.mp4", table="path,start,end,label,person\n" + rows)
    write_video(Path("set/a.mp4"), ((n / 10, np.zeros((16, 16, 3), "u1")) for n in range(80)))
    dataset = load_clips("set", overlaps="shortest", background="idle")
    assert get_item_rows(dataset, "start", "end", "label", "person") == [
        [2, 3, "read", "anna"],
        [0, 2, "idle", "anna"],
        [5, pytest.approx(8, abs=0.1), "idle", "anna"],
    ]


def test_unreadable_clip_remains_an_item_and_is_reported(monkeypatch):
    create_files("read/valid.mp4", "read/corrupt.mp4")
    recording, error = Recording(1.0, warning="truncated"), HomeactError("not a video")
    results = {Path("set/read/valid.mp4"): recording, Path("set/read/corrupt.mp4"): error}
    monkeypatch.setattr(extraction, "extract_recordings", lambda *_: results)
    dataset = extract_missing_recordings(load_clips("set"), PerceptionSettings(), Path("cache"))
    assert (len(dataset.items), list(dataset.recordings)) == (2, ["read/valid.mp4"])
    assert format_issues(dataset) == "read/corrupt.mp4: not a video\nread/valid.mp4: truncated"
