"""The kinds of result that commands write, and how to recognize one that has no file list."""

import csv
import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

HEAD_BYTES = 16384
MODEL_FILES = ("manifest.json", "model.onnx", "golden.npz", "points.npy")
RUN_FILES = ("metrics.json", "report.html", "predictions.csv", "config.yaml", *MODEL_FILES)
REPORT_DIRECTORY = "report_files"
MEMBER_DIRECTORY = "member_checkpoints"
TRAINING_FILES_FILE = "training_files.csv"
DRAFTS_DIRECTORY = "drafts"
DRAFT_CHECKSUMS_FILE = "draft_checksums.json"
CHECK_FILES = ("report.html", "problems.csv", "doubtful_labels.csv")
MASK_FILES = ("keepout_mask.yaml", "keepout_mask.pgm", "speed_mask.yaml", "speed_mask.pgm")
MAP_FILES = ("areas.yaml", "evidence.npz", "areas.png", "unfinished.json", *MASK_FILES)
STREAM_HEADERS = {"keypoints": "time,track,", "objects": "time,object,score", "channels": "time,"}
STREAM_DIRECTORIES = tuple(STREAM_HEADERS)
SEGMENTS_HEADER = "path,person,start,end,action,area,confidence"


@dataclass(frozen=True)
class ResultKind:
    """The files that one command writes into an output directory.

    Attributes:
        name: The key in the directory's file list. It is stored, so it never changes.
        names: The files and subdirectories reserved for such a result. The first is the marker,
            which is published last and shows that the result is complete.
        find_unlisted: Returns the relative paths of a format 1 result, which has no file list.
    """

    name: str
    names: tuple[str, ...]
    find_unlisted: Callable[[Path], Iterable[str]]

    @property
    def marker(self) -> str:
        return self.names[0]

    def recognize_files(self, directory: Path) -> set[str]:
        """Return the relative paths of a format 1 result of this kind in `directory`, if any."""
        try:
            return set(self.find_unlisted(directory))
        except (OSError, ValueError, LookupError, TypeError, csv.Error, BadZipFile):
            return set()


def _read_head(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return file.read(HEAD_BYTES).decode(errors="replace")


def _has_header(path: Path, header: str) -> bool:
    return _read_head(path).splitlines()[:1] == [header]


def _read_column(path: Path, column: str) -> list[str]:
    with path.open(encoding="utf-8", newline="") as file:
        return [row[column] for row in csv.DictReader(file)]


def _list_files(directory: Path, pattern: str) -> list[str]:
    return [path.relative_to(directory).as_posix() for path in directory.glob(pattern)]


def _list_model_files(directory: Path) -> list[str]:
    manifest = json.loads((directory / "manifest.json").read_bytes())
    return ["manifest.json", *manifest["sha256"]] if manifest["homeact_format"] else []


def _is_run(directory: Path) -> bool:
    metrics = directory / "metrics.json"
    return metrics.is_file() and '"fingerprint":' in metrics.read_text("utf-8")


def _find_run(directory: Path) -> list[str]:
    return [*RUN_FILES, "model.ckpt", *_list_model_files(directory)] if _is_run(directory) else []


def _find_bundle(directory: Path) -> list[str]:
    if _is_run(directory):
        return []
    has_requirements = "onnxruntime" in _read_head(directory / "requirements.txt")
    return _list_model_files(directory) + ["requirements.txt"] * has_requirements


def _find_check(directory: Path) -> Iterable[str]:
    return CHECK_FILES if "<title>homeact check: " in _read_head(directory / "report.html") else ()


def _find_comparison(directory: Path) -> list[str]:
    runs = [path.name for path in directory.iterdir() if _is_run(path)]
    if "<title>Leaderboard on " in _read_head(directory / "report.html"):
        entries = _read_column(directory / "leaderboard.csv", "name")
        # An entry whose name is no valid directory name has its hash as the directory's suffix.
        hashes = tuple(
            hashlib.sha256(json.dumps(entry).encode()).hexdigest()[:8] for entry in entries
        )
        runs = [run for run in runs if run in (*entries, "tuned") or run.endswith(hashes)]
        return ["leaderboard.csv", "report.html", *(f"{run}/" for run in runs)]
    return [f"{run}/" for run in runs] if any(directory.glob(".unfinished-*")) else []


def _find_sweep(directory: Path) -> list[str]:
    return ["jobs.csv"] if _has_header(directory / "jobs.csv", "name,status") else []


def _find_prediction(directory: Path) -> list[str]:
    headers = {
        "segments.csv": SEGMENTS_HEADER,
        "segments-so-far.csv": SEGMENTS_HEADER,
        "clips.csv": "path,predicted,confidence",
        "spans.csv": "path,start,end,label,confidence",
    }
    names = [name for name, header in headers.items() if _has_header(directory / name, header)]
    if not {"segments.csv", "clips.csv"} <= set(names):
        return names
    stems = {"live", *(Path(path).stem for path in _read_column(directory / "clips.csv", "path"))}
    overlays = [
        name
        for name in _list_files(directory, "overlay/**/*")
        if name.endswith((".mp4", ".png", ".jpg", ".jpeg"))
        and stems & {Path(name).stem, Path(Path(name).stem).stem}
    ]
    return [*names, "timeline.png", "scores.json", *overlays]


def _find_extraction(directory: Path) -> list[str]:
    header = "path,status,seconds,frames,frames_with_pose,people"
    if not _has_header(directory / "extraction.csv", header):
        return []
    return ["extraction.csv", *_list_files(directory, "overlays/**/*.overlay.*")]


def _find_stream_tables(directory: Path) -> list[str]:
    labels = directory / "labels.csv"
    if not _read_head(labels).startswith("path,start,end,label"):
        return []
    listed = set(_read_column(labels, "path"))
    tables = {
        f"{stream}/{name}"
        for name in (path.partition("/")[2] for path in listed)
        for stream, header in STREAM_HEADERS.items()
        if _read_head(directory / stream / name).startswith(header)
    }
    return ["labels.csv", *tables] if listed and listed <= tables else []


def _find_feature_table(directory: Path) -> list[str]:
    header = _read_head(directory / "rows.csv").partition("\n")[0]
    return ["rows.csv"] if header.startswith("path,label,") and ",nose_x_1," in header else []


def _find_area_map(directory: Path) -> Iterable[str]:
    if _read_head(directory / "areas.yaml").startswith("# Edit name, keep_out and speed_percent"):
        return MAP_FILES
    if (directory / "evidence.npz").exists():
        with ZipFile(directory / "evidence.npz") as archive:
            return MAP_FILES if "facts.npy" in archive.namelist() else ()
    state = json.loads((directory / "unfinished.json").read_bytes())
    return ["unfinished.json"] if "sightings" in state else []


# The runtime loads any `perception` subdirectory beside a model as that model's own.
RUN = ResultKind(
    "run",
    (
        *RUN_FILES,
        "model.ckpt",
        MEMBER_DIRECTORY,
        "perception",
        REPORT_DIRECTORY,
        TRAINING_FILES_FILE,
    ),
    _find_run,
)
EVALUATION = ResultKind(
    "evaluation", ("metrics.json", "report.html", "predictions.csv", REPORT_DIRECTORY), lambda _: ()
)
BUNDLE = ResultKind("bundle", (*MODEL_FILES, "requirements.txt", "perception"), _find_bundle)
ONNX_EXPORT = ResultKind("onnx", ("model.onnx", "example.npz"), lambda _: ())
CHECK = ResultKind("check", CHECK_FILES, _find_check)
COMPARISON = ResultKind("comparison", ("leaderboard.csv", "report.html"), _find_comparison)
SWEEP = ResultKind("sweep", ("jobs.csv",), _find_sweep)
PREDICTION = ResultKind(
    "prediction", ("segments.csv", "clips.csv", "timeline.png"), _find_prediction
)
EXTRACTION = ResultKind("extraction", ("extraction.csv",), _find_extraction)
STREAM_TABLES = ResultKind("stream_tables", ("labels.csv",), _find_stream_tables)
FEATURE_TABLE = ResultKind("feature_table", ("rows.csv",), _find_feature_table)
AREA_MAP = ResultKind("area_map", MAP_FILES, _find_area_map)
