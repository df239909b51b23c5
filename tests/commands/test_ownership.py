"""Every command changes only the files that its own result lists, and never its input."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

import homeact
from homeact.cli.dispatch import dispatch_command
from homeact.errors import HomeactError
from tests.perception.fakes import FakeModels, make_frame
from tests.runtime.factories import get_small_run

FILE_LIST = ".homeact-files.json"
FIXTURES = Path(__file__).parents[1] / "fixtures/v1"
TABLE = "data=table data.root=rows.csv"
COMMANDS = {
    "train": (f"{TABLE} model=knn explain=false", ["config.yaml", "perception/detector.py"]),
    "compare": (f"{TABLE} entries=[knn]", ["report.html"]),
    "check": (f"{TABLE} model=knn", ["problems.csv", "report.html"]),
    "convert": ("data=keypoints data.root=new", ["labels.csv", "keypoints/mine.csv"]),
    "export": ("run={run}", ["requirements.txt", "perception/detector.py"]),
    "teach": ("bundle={run} data=keypoints data.root=new", ["perception/detector.py"]),
    "predict": ("bundle={run} source=new", ["clips.csv"]),
    "extract": ("data.root=image.png overlay=true", ["extraction.csv", "overlays/mine.png"]),
    "map": ("bundle={run} source=simulated", ["keepout_mask.pgm"]),
}
"""Each command's overrides, and the paths of user files that conflict with its output."""


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("ownership")
    data = {"name": "simulated", "homes": 1, "clips_per_action": 2, "seconds": 3}
    homeact.convert(data, out=directory / "tables")
    shutil.copytree(directory / "tables/keypoints/home1/reading", directory / "new/reading")
    shutil.rmtree(directory / "tables")
    rows = [
        f"{'ab'[index % 2]},p{index % 3},{index % 2 + index * 7 % 31 / 99},{index * 11 % 37}"
        for index in range(60)
    ]
    (directory / "rows.csv").write_text("\n".join(["label,person,width,height", *rows]))
    Image.fromarray(make_frame(20)).save(directory / "image.png")
    return directory


@pytest.fixture
def run_command(input_directory, tmp_path_factory, monkeypatch):
    FakeModels(monkeypatch)
    shutil.copytree(input_directory, ".", dirs_exist_ok=True)
    run = get_small_run(tmp_path_factory)
    return lambda name, overrides: dispatch_command(name, overrides.format(run=run).split())


def read_tree(directory):
    files = (path for path in Path(directory).rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def write_user_file(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("mine")


def assert_rejected(run_command, name, overrides, out):
    expected = read_tree(out)
    for overwrite in ("false", "true"):
        with pytest.raises(HomeactError, match="Choose another out=") as error:
            run_command(name, f"{overrides} out={out} overwrite={overwrite}")
        assert "overwrite" not in str(error.value)
        assert read_tree(out) == expected


@pytest.mark.parametrize("name", COMMANDS)
def test_command_changes_only_its_own_files(name, run_command):
    overrides, user_files = COMMANDS[name]
    for index, user_file in enumerate(user_files):
        write_user_file(f"user{index}/{user_file}")
        assert_rejected(run_command, name, overrides, f"user{index}")
    assert not list(Path("datasets").rglob("*.npz")), "the the check must precede extraction"

    if name in ("train", "compare", "check", "export", "teach"):
        shutil.copytree(FIXTURES / ("bundle" if name == "train" else "run"), "other")
        assert_rejected(run_command, name, overrides, "other")

    if (
        name == "map"
    ):  # Redrawing a stored map publishes the same files, without running the simulation.
        shutil.copytree(FIXTURES / "area_map", "out")
        overrides = ""
    write_user_file("out/notes.txt")
    run_command(name, f"{overrides} out=out")
    file_list = json.loads(Path("out", FILE_LIST).read_text())
    (listed_names,) = file_list["results"].values()
    written_names = {path for path in read_tree("out") if not path.startswith("knn/")}
    assert written_names - {FILE_LIST, "notes.txt"} == set(listed_names) - {"knn/"}

    if name != "map":
        if name == "compare":
            shutil.copytree("out/knn", "out/stale")
            listed_names.append("stale/")
        else:
            write_user_file("out/stale/model.ckpt")
            listed_names.append("stale/model.ckpt")
        Path("out", FILE_LIST).write_text(json.dumps(file_list))
        with pytest.raises(HomeactError, match="overwrite=true"):
            run_command(name, f"{overrides} out=out")
        run_command(name, f"{overrides} out=out overwrite=true")
        assert not Path("out/stale").exists()
    assert Path("out/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("first_command", "name", "overrides"),
    [
        ("convert", "convert", "data=keypoints data.root=out/keypoints"),
        ("convert", "convert", "data=keypoints data.root=out/labels.csv"),
        ("convert", "convert", "data=keypoints data.root=subset.csv"),
        ("export", "export", "run=out"),
        ("export", "teach", "bundle=out data=keypoints data.root=new"),
        ("predict", "predict", "bundle={run} source=new labels=out/segments.csv"),
    ],
)
def test_command_never_replaces_its_input(first_command, name, overrides, run_command):
    run_command(first_command, f"{COMMANDS[first_command][0]} out=out")
    rows = [f"{path},reading\n" for path in Path("out/keypoints").rglob("*.csv")]
    Path("subset.csv").write_text("".join(["path,label\n", *rows]))
    assert_rejected(run_command, name, overrides, "out")
