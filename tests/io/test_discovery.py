from pathlib import Path

import pytest

from homeact.io.discovery import find_media, find_time_series
from homeact.io.output.file_list import update_file_list


@pytest.mark.parametrize(("find", "suffix"), [(find_media, ".mp4"), (find_time_series, ".npy")])
def test_discovery_follows_symlinks_and_skips_metadata_directories(find, suffix):
    for directory in ("set/a", "set/a/@eaDir", "set/$RECYCLE.BIN", "set/.hidden", "external"):
        Path(directory).mkdir(parents=True)
        Path(directory, f"clip{suffix}").touch()
    Path("set/b").symlink_to("../external")
    Path("set/a/cycle").symlink_to("..")
    assert find(Path("set")) == [Path(f"set/a/clip{suffix}"), Path(f"set/b/clip{suffix}")]


@pytest.mark.parametrize(("find", "suffix"), [(find_media, ".png"), (find_time_series, ".csv")])
def test_discovery_skips_listed_result_files_except_converted_tables(find, suffix):
    Path("set/out/overlay").mkdir(parents=True)
    for name in ("timeline", "overlay/a", "converted", "own"):
        Path(f"set/out/{name}{suffix}").touch()
    update_file_list(Path("set/out"), "prediction", [f"timeline{suffix}", f"overlay/a{suffix}"])
    update_file_list(Path("set/out"), "stream_tables", [f"converted{suffix}"])
    for root in ("set", "set/out"):
        assert [path.stem for path in find(Path(root))] == ["converted", "own"]
