import json
import lzma
from itertools import groupby
from pathlib import Path

import numpy as np
import pympi
import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact.data.loaders.clips import load_clips
from homeact.errors import HomeactError
from homeact.io.annotations.cvat import read_cvat
from homeact.io.annotations.elan import read_elan
from homeact.io.annotations.label_studio import read_label_studio
from homeact.io.table.row_errors import RowErrors
from homeact.io.video.writer import write_video


def write_text(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


def get_span_rows(spans):
    return spans[["path", "start", "end", "label"]].round(4).to_numpy().tolist()


def read_span_rows(reader, path, *settings):
    spans = reader(path, row_errors := RowErrors(path), *settings)
    row_errors.raise_if_errors()
    return get_span_rows(spans)


def make_cvat_task(task_id=1, start=0, step=1, size=100, source="a.mp4"):
    return (
        f"<task><id>{task_id}</id><size>{size}</size><start_frame>{start}</start_frame>"
        f"<frame_filter>step={step}</frame_filter><source>{source}</source></task>"
    )


def make_cvat_track(actions, task_id=1):
    """`actions` maps a frame to its action, or to None where the person is outside."""
    boxes = (
        f'<box frame="{frame}" outside="{int(action is None)}">'
        f'<attribute name="action">{action}</attribute></box>'
        for frame, action in actions.items()
    )
    return f'<track id="0" label="person" task_id="{task_id}">{"".join(boxes)}</track>'


def write_cvat(meta, *tracks):
    return write_text(
        "cvat.xml", f"<annotations><meta>{meta}</meta>{''.join(tracks)}</annotations>"
    )


def test_cvat_frames_use_the_timestamps_of_a_variable_rate_video():
    times = [0, 0.1, 0.2, 0.3, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0]
    write_video(Path("a.mp4"), ((time, np.zeros((16, 16, 3), "u1")) for time in times))
    write_cvat(
        make_cvat_task(start=2, step=2), make_cvat_track({2: "read", 4: "read", 6: None, 8: "eat"})
    )
    assert get_span_rows(load_clips(".").items) == [
        ["a.mp4", 0.2, 2, "read"],
        ["a.mp4", 3, 4, "eat"],
    ]


def test_cvat_project_frames_are_offset_per_task():
    tasks = make_cvat_task(1, start=10, step=2, size=20) + make_cvat_task(2, source="b.mp4")
    path = write_cvat(
        f"<project><tasks>{tasks}</tasks></project>", make_cvat_track({55: "eat"}, task_id=2)
    )
    assert read_span_rows(read_cvat, path) == [["b.mp4", 5, 6, "eat"]]


@given(
    st.lists(st.sampled_from(["x", "y", None]), min_size=1), st.integers(0, 9), st.integers(1, 4)
)
def test_cvat_spans_cover_exactly_the_labeled_frames(actions, start, step):
    frames = {start + index * step: action for index, action in enumerate(actions)}
    runs = [(action, list(run)) for action, run in groupby(frames, frames.get) if action]
    expected = [["a.mp4", run[0], run[-1] + step, action] for action, run in runs]
    assert (
        read_span_rows(
            read_cvat, write_cvat(make_cvat_task(start=start, step=step), make_cvat_track(frames))
        )
        == expected
    )


@pytest.mark.parametrize("name", ["labels.xml", "labels.eaf"])
def test_xml_entities_are_never_expanded(name):
    write_text(name, '<!DOCTYPE a [<!ENTITY word "text">]><annotations>&word;</annotations>')
    with pytest.raises(HomeactError, match="declares XML entities"):
        load_clips(name)


def make_timeline_value(start, end, label="read"):
    return {"ranges": [{"start": start, "end": end}], "timelinelabels": [label]}


def make_annotation(*values, **fields):
    return {"result": [{"from_name": "actions", "value": value} for value in values], **fields}


@given(st.integers(1, 999), st.integers(0, 99), st.sampled_from([24, 25, 29.97]), st.booleans())
def test_label_studio_ranges_are_one_based_and_inclusive(
    first, extra_frame_count, fps, is_json_min
):
    value, video = (
        make_timeline_value(first, first + extra_frame_count),
        {"video": "/data/local-files/?d=my%20set/a.mp4"},
    )
    skipped = make_annotation(make_timeline_value(1, 2), was_cancelled=True)
    full = {"data": video, "annotations": [make_annotation(value), skipped]}
    path = write_text("a.json", json.dumps([video | {"actions": [value]} if is_json_min else full]))
    [(name, start, end, _)] = read_span_rows(read_label_studio, path, fps)
    assert name == "my set/a.mp4"
    assert (start * fps, (end - start) * fps) == pytest.approx(
        (first - 1, extra_frame_count + 1), abs=0.01
    )


def test_label_studio_upload_is_resolved_and_missing_frame_rate_raises():
    Path("my clip.mp4").touch()
    data = {"video": "/data/upload/3/0a1b2c3d-my_clip.mp4"}
    write_text(
        "a.json",
        json.dumps([{"data": data, "annotations": [make_annotation(make_timeline_value(25, 48))]}]),
    )
    with pytest.raises(HomeactError, match=r"data\.fps=24"):
        load_clips(".")
    assert get_span_rows(load_clips(".", fps=24).items) == [["my clip.mp4", 1, 2, "read"]]


def write_elan(name, spans, origin=0, tiers=("Actions",)):
    document = pympi.Eaf()
    document.add_linked_file(f"file:///D:/study/{name}.mp4", None, "video/mp4", origin)
    for tier in tiers:
        document.add_tier(tier)
        for start, end, label in spans:
            document.add_annotation(tier, start, end, label)
    Path(f"{name}.eaf").unlink(missing_ok=True)
    document.to_file(f"{name}.eaf")
    return Path(f"{name}.eaf")


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=5), st.integers(0, 9000))
def test_elan_times_are_offset_by_the_time_origin(lengths, origin):
    spans = [(6000 * n, 6000 * n + length, f"<b>{n}") for n, length in enumerate(lengths)]
    actual = [row[1:] for row in read_span_rows(read_elan, write_elan("a", spans, origin))]
    assert actual == [[(s + origin) / 1000, (e + origin) / 1000, label] for s, e, label in spans]


def test_elan_directory_with_ambiguous_tiers_requires_the_tier_setting():
    for name in "ab":
        Path(f"{name}.mp4").touch()
        write_elan(name, [(500, 1500, name)], tiers=("hands", "speech"))
    with pytest.raises(HomeactError, match="Choose from: hands, speech"):
        load_clips(".")
    expected = [[f"{name}.mp4", 0.5, 1.5, name] for name in "ab"]
    assert get_span_rows(load_clips(".", tier="hands").items) == expected


def test_real_exports_match_reference_spans(real_data):
    samples = real_data / "formats"
    assert read_span_rows(read_cvat, samples / "cvat_video.xml") == [
        ["t.mp4", 10, 13, "II"],
        ["t.mp4", 10, 13, "klhg"],
        ["t.mp4", 13, 16, "II"],
    ]
    at_25_fps = read_span_rows(read_label_studio, samples / "label_studio_timeline.json")
    assert [row[1:] for row in at_25_fps] == [[0, 0.4, "Car"], [0.16, 0.6, "croquet_ball"]]
    Path("a.eaf").write_bytes(lzma.decompress((samples / "elan_3.0.eaf.xz").read_bytes()))
    reference = pympi.Eaf("a.eaf", suppress_version_warning=True)
    expected = [
        [s / 1000, e / 1000, v] for s, e, v in reference.get_annotation_data_for_tier("gestures")
    ]
    assert [row[1:] for row in read_span_rows(read_elan, Path("a.eaf"), "gestures")] == expected
