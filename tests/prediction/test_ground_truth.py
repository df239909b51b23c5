from pathlib import Path

import pytest

from homeact.errors import HomeactError
from homeact.prediction.ground_truth import load_ground_truth


def load_labels(*rows):
    source = Path("videos/person1")
    files = {name: source / name for name in ("a.mp4", "hall/b c.mp4")}
    for path in files.values():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    Path("spans.csv").write_text("\n".join(["path,label", *rows]))
    spans = load_ground_truth(Path("spans.csv"), source, files)
    return spans[["path", "label"]].to_numpy().tolist()


@pytest.mark.parametrize(
    "path",
    ["videos/person1/hall/b c.mp4", "hall/b c.mp4", "/other/hall/b c.mp4", "0a1b2c3d-b_c.mp4"],
)
def test_label_paths_resolve_as_in_training(path):
    assert load_labels(f"{path},reading") == [["hall/b c.mp4", "reading"]]


def test_same_file_name_in_another_directory_is_not_scored():
    labels = load_labels("videos/person1/a.mp4,reading", "videos/person2/a.mp4,eating")
    assert labels == [["a.mp4", "reading"]]


def test_ambiguous_suffix_matches_are_rejected():
    with pytest.raises(HomeactError, match="No path in"):
        load_labels("/other/person1/a.mp4,reading", "/other/person2/a.mp4,eating")
