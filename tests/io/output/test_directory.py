import json
import shutil
from itertools import count
from pathlib import Path

import pytest

from homeact.errors import HomeactError
from homeact.io.output import result_kinds
from homeact.io.output.directory import open_outputs, stage_outputs
from homeact.io.output.file_list import FILE_LIST, list_files, read_file_list
from homeact.io.output.result_kinds import COMPARISON, RUN, SEGMENTS_HEADER, ResultKind

KIND = ResultKind("test", ("done.txt", "notes.txt"), lambda directory: [])
OLD_FILES = {"done.txt": "old", "notes.txt": "old", "stale/a.txt": "old"}
NEW_FILES = {"done.txt": "new", "notes.txt": "new", "extra/b.txt": "new"}
FIXTURES = Path(__file__).parents[2] / "fixtures"


def write_files(directory, files):
    for name, text in files.items():
        (path := Path(directory, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def read_files(directory):
    names = [name for name in list_files(Path(directory)) if not name.startswith(".")]
    return {name: Path(directory, name).read_text() for name in names}


def publish_files(out, files, overwrite=False, kind=KIND):
    with stage_outputs(kind, out, "result", overwrite) as output:
        write_files(output.staging_directory, files)
    return output.path


def test_overwrite_replaces_only_listed_files():
    assert [publish_files(None, OLD_FILES).name for _ in range(2)] == ["result-1", "result-2"]
    write_files("result-1", {"stale/mine.txt": "mine"})
    with pytest.raises(HomeactError, match="overwrite=true"):
        publish_files("result-1", NEW_FILES)
    publish_files("result-1", NEW_FILES, overwrite=True)
    assert read_files("result-1") == NEW_FILES | {"stale/mine.txt": "mine"}


def test_failed_command_keeps_earlier_result():
    publish_files("out", OLD_FILES)
    with pytest.raises(ZeroDivisionError), stage_outputs(KIND, "out", "", True) as output:
        write_files(output.staging_directory, NEW_FILES | {"done.txt": str(1 / 0)})
    assert read_files("out") == OLD_FILES


def test_crash_at_any_publish_step_leaves_one_complete_result(monkeypatch):
    replace, outcomes = Path.replace, []

    def replace_after_snapshot(path, target):
        # Each copy is what SIGKILL would leave, since no cleanup has run on it.
        shutil.copytree("out", f"killed/{next(steps)}")
        return replace(path, target)

    publish_files("out", OLD_FILES)
    steps = count()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_after_snapshot)
        publish_files("out", NEW_FILES, overwrite=True)
    for directory in Path("killed").iterdir():
        if (directory / "done.txt").exists():
            assert read_files(directory) in (OLD_FILES, NEW_FILES)
        with pytest.raises(HomeactError, match="already holds"):
            publish_files(directory, {})
        outcomes.append(files := read_files(directory))
        assert list_files(directory) == sorted([FILE_LIST, *files])
        assert read_file_list(directory) == {"test": set(files)}
    assert outcomes.count(OLD_FILES) == 1
    assert outcomes.count(NEW_FILES) == len(outcomes) - 1 > len(OLD_FILES | NEW_FILES)


def test_conflicting_file_created_during_command_preserves_both():
    def publish_with_conflict():
        with stage_outputs(KIND, "out", "", False) as output:
            write_files(output.staging_directory, NEW_FILES)
            write_files("out", {"notes.txt": "mine"})

    with pytest.raises(HomeactError, match="Move that file"):
        publish_with_conflict()
    Path("out/notes.txt").rename("out/mine.txt")
    with pytest.raises(HomeactError, match="already holds"):
        publish_files("out", {})
    assert read_files("out") == NEW_FILES | {"mine.txt": "mine"}


def test_file_list_cannot_escape_its_directory():
    write_files("mine", {"a.txt": "mine"})
    names = ["done.txt", "../mine/a.txt", str(Path("mine/a.txt").resolve()), "link/a.txt"]
    content = json.dumps({"version": 1, "results": {"test": names}})
    write_files("out", {"done.txt": "old", FILE_LIST: content})
    Path("out/link").symlink_to("../mine")
    publish_files("out", NEW_FILES, overwrite=True)
    assert read_files("mine") == {"a.txt": "mine"}


def test_replaced_comparison_removes_stale_runs_and_keeps_separate_run():
    publish_files("out/separate", {"metrics.json": "mine"}, kind=RUN)
    for names in (["first", "second"], ["second"]):
        with open_outputs(COMPARISON, "out", "", overwrite=True) as output:
            with pytest.raises(HomeactError, match="another command's result"):
                output.reserve_subdirectories(["separate"])
            output.reserve_subdirectories(names)
            for name in names:
                publish_files(output.path / name, {"metrics.json": name}, True, RUN)
            output.set_subdirectories(names)
    assert sorted(path.name for path in Path("out").glob("[!.]*")) == ["second", "separate"]
    assert read_file_list(Path("out")) == {"comparison": {"second/"}}


FORMAT_1_RESULTS = {
    "RUN": "run",
    "BUNDLE": "bundle",
    "AREA_MAP": "area_map",
    "CHECK": {"report.html": "<title>homeact check: clips</title>", "problems.csv": ""},
    "COMPARISON": {"report.html": "<title>Leaderboard on x", "leaderboard.csv": "name\nknn\n"},
    "SWEEP": {"jobs.csv": "name,status\n"},
    "PREDICTION": {
        "segments.csv": f"{SEGMENTS_HEADER}\n",
        "clips.csv": "path,predicted,confidence\na/b.avi,reading,1\n",
        "overlay/a/b.avi.mp4": "",
    },
    "EXTRACTION": {
        "extraction.csv": "path,status,seconds,frames,frames_with_pose,people\n",
        "overlays/a.mp4.overlay.mp4": "",
    },
    "STREAM_TABLES": {
        "labels.csv": "path,start,end,label\nkeypoints/a.csv,,,reading\n",
        "keypoints/a.csv": "time,track,nose_x\n",
        "objects/a.csv": "time,object,score\n",
    },
    "FEATURE_TABLE": {"rows.csv": "path,label,home,nose_x_1,nose_y_1\n"},
}


@pytest.mark.parametrize("name", FORMAT_1_RESULTS)
def test_format_1_result_is_recognized_only_by_its_own_kind(name):
    if isinstance(files := FORMAT_1_RESULTS[name], str):
        shutil.copytree(FIXTURES / "v1" / files, "out")
    else:
        write_files("out", files)
    expected = set(list_files(Path("out")))
    write_files("out", {"mine.csv": "", "overlay/mine.mp4": "", "keypoints/mine.csv": ""})
    present = set(list_files(Path("out")))
    for other in FORMAT_1_RESULTS:
        recognized = getattr(result_kinds, other).recognize_files(Path("out")) & present
        assert recognized == (expected if other == name else set())


def test_stored_file_list_is_read():
    shutil.copyfile(FIXTURES / "v2/file_list.json", FILE_LIST)
    write_files(".", {"leaderboard.csv": "", "kernel/metrics.json": ""})
    assert read_file_list(Path()) == {"comparison": {"leaderboard.csv", "kernel/"}}
