"""Input over a documented limit raises an error that names the file, in bounded memory and time."""

import zipfile
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from homeact.errors import HomeactError
from homeact.io.video.reader import read_frames
from tests.processes import run_in_process

RESOURCE_LIMITS = {"RLIMIT_DATA": 1500 << 20, "RLIMIT_CPU": 30}


def write_sparse_file(path):
    with path.open("wb") as file:
        file.write(b"label,a,b\n" + b"sit,1,2\n" * 10)
        file.truncate(3 << 30)


def write_oversized_archive(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("keypoints.npy", b"")
        archive.filelist[0].file_size = 3 << 30


def write_wide_table(path):
    path.write_text(",".join(["label", *(f"c{index}" for index in range(100_001))]) + "\n")


def write_many_classes(path):
    rows = np.arange(3003)
    labels = [f"c{index % 1001}" for index in rows]
    pd.DataFrame({"label": labels, "a": np.sin(rows)}).to_csv(path, index=False)


def write_many_people(path):
    rows = {"label": "sit", "frame": 0, "track": range(101)}
    points = {f"{axis}{index}": 0.5 for index in range(17) for axis in "xy"}
    pd.DataFrame(rows | points).to_csv(path, index=False)


def write_nested_xml(path):
    path.write_text("<annotations>" + "<track>" * 1_000_000)


def write_nested_json(path):
    path.write_text("[" * 1_000_000)


@pytest.mark.parametrize(
    ("write_file", "data", "name", "expected_message"),
    [
        (write_sparse_file, "table", "rows.csv", "limit is 2,000 MB"),
        (write_sparse_file, "keypoints", "walk.c3d", "limit is 2,000 MB"),
        (write_sparse_file, "clips", "labels.json", "limit is 1,000 MB"),
        (write_sparse_file, "clips", "labels.eaf", "limit is 1,000 MB"),
        (write_oversized_archive, "table", "rows.xlsx", "limit is 1,000 MB"),
        (write_oversized_archive, "keypoints", "walk.npz", "limit is 2,000 MB"),
        (write_wide_table, "table", "rows.csv", "100000 columns"),
        (write_many_classes, "table", "rows.csv", "1000"),
        (write_many_people, "keypoints", "poses.csv", "limit is 100"),
        (write_nested_xml, "clips", "labels.xml", "100 levels"),
        (write_nested_json, "clips", "labels.json", "nested"),
    ],
)
def test_data_over_limit_is_rejected(write_file, data, name, expected_message):
    write_file(Path(name))
    result = run_in_process(["train", f"data={data}", f"data.root={name}"], **RESOURCE_LIMITS)
    Path(name).unlink()
    assert result.exit_code == 2
    assert expected_message in result.last_stderr_line
    assert name in result.last_stderr_line


def test_oversized_video_frames_are_rejected():
    with av.open("large.mkv", "w") as container:
        stream = container.add_stream("ffv1", width=8200, height=8200, pix_fmt="gray")
        frame = av.VideoFrame.from_ndarray(np.zeros((8200, 8200), np.uint8), format="gray")
        container.mux([*stream.encode(frame), *stream.encode()])
    with pytest.raises(HomeactError, match=r"large\.mkv.*8192×8192"):
        next(read_frames(Path("large.mkv")))


def test_oversized_image_is_rejected():
    Image.new("1", (14_000, 14_000)).save("large.png")
    with pytest.raises(HomeactError, match=r"large\.png.*exceeds limit"):
        next(read_frames(Path("large.png")))
