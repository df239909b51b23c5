"""`homeact predict`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from homeact.config import command
from homeact.console import console, print_table
from homeact.deploy.zero_shot_bundle import open_bundle
from homeact.errors import HomeactError
from homeact.evaluation.segment_metrics import TIMELINE_METRICS, Scores, score_timeline
from homeact.evaluation.timeline import LabeledTimeline, build_labeled_file_intervals
from homeact.io.atomic import write_json
from homeact.io.output.directory import stage_outputs
from homeact.io.output.result_kinds import DRAFTS_DIRECTORY, PREDICTION
from homeact.io.table.writer import write_csv
from homeact.io.video.capture import is_live_source
from homeact.io.video.reader import is_media_file
from homeact.prediction.drafts import check_drafts_unedited, write_drafts
from homeact.prediction.files import find_input_files, predict_files
from homeact.prediction.results import PredictionResults, build_span_table
from homeact.prediction.simulated_guard import restrict_simulated_model
from homeact.runtime.bundle import Bundle
from homeact.runtime.segmenter import UNKNOWN
from homeact.visualization.timeline import write_timeline

SEGMENTS_FILE = "segments.csv"
SCORES_FILE = "scores.json"
SPANS_FILE = "spans.csv"
BACKUP_FILE = "segments-so-far.csv"
MAX_PRINTED_ROWS = 12


@dataclass(frozen=True)
class Prediction:
    """The result of `predict`.

    Attributes:
        folder: The output directory.
        segments: The content of segments.csv.
        clips: The content of clips.csv.
        scores: The content of scores.json, or None without `labels`.
    """

    folder: Path
    segments: pd.DataFrame
    clips: pd.DataFrame
    scores: Scores | None


@command
def predict(
    source: str | Path | int,
    bundle: str | Path | None = None,
    actions: Sequence[str] | str | None = None,
    out: str | Path | None = None,
    overlay: bool = False,
    labels: str | Path | None = None,
    seconds: float | None = None,
    reconnect_seconds: float = 30.0,
    cache: str | Path = "datasets",
    overwrite: bool = False,
    hz: float | None = None,
    reading: Mapping[str, Any] | None = None,
    ca_file: str | Path | None = None,
) -> Prediction:
    """Predict timed action segments for each person.

    Args:
        source: A video, image, keypoint or sensor file, a directory, a camera or a URL.
        bundle: The directory of a bundle or a run.
        actions: Instead of `bundle`, a list of class names for zero-shot prediction, or `paper`.
        out: The output directory. By default, a new one in outputs/.
        overlay: Whether to also write the media with skeletons, objects and labels drawn on it.
        labels: A table of labeled spans to score the segments against.
        seconds: How long to read a live source. By default, until it ends or Ctrl-C.
        reconnect_seconds: How long to retry a disconnected live source. `inf` retries forever.
        cache: The directory of extracted recordings.
        overwrite: Whether to replace an earlier prediction in `out`.
        hz: The sampling rate of keypoint or sensor files without timestamps. By default, the rate
            used in training.
        reading: Other reader options for such files, as in `data=`. Example: 'reading={up:y}'.
        ca_file: PEM certificates to verify an HTTPS or RTSPS source against. By default, the
            system's.

    Returns:
        The output `folder`, and the `segments`, `clips` and `scores`.
    """
    if (bundle is None) == (actions is None):
        raise HomeactError("predict needs either bundle=DIRECTORY or 'actions=[reading,sleeping]'.")
    source_path = Path(str(source)).expanduser()
    is_numbered_path = isinstance(source, str | Path) and str(source).isdigit()
    is_live = is_live_source(source) and not (is_numbered_path and source_path.exists())
    _check_live_settings(is_live, labels, seconds, reconnect_seconds)
    reader_overrides = _collect_reader_options(hz, reading)
    optional_names = {
        "overlay": overlay,
        SCORES_FILE: labels is not None,
        SPANS_FILE: bool(actions),
        DRAFTS_DIRECTORY: not is_live,
    }
    extra_names = [name for name, is_written in optional_names.items() if is_written]
    inputs = [bundle, labels, None if is_live else source_path]
    with (
        stage_outputs(PREDICTION, out, "outputs/predict", overwrite, inputs, extra_names) as output,
        open_bundle(bundle, actions) as model,
    ):
        check_drafts_unedited(output)
        model.verify_outputs()
        files = {} if is_live else find_input_files(model, source_path, reader_overrides)
        output.protect_inputs(files.values())
        if all(map(is_media_file, files.values())):
            if reader_overrides:
                raise HomeactError(
                    "hz= and reading= apply to keypoint and sensor files, but source= is video or "
                    "images. Remove them."
                )
            model = restrict_simulated_model(model)
        staging_directory = output.staging_directory
        overlay_directory, scores = staging_directory / "overlay" if overlay else None, None
        if is_live:
            from homeact.prediction.live_source import predict_live

            output.reserve_files([BACKUP_FILE])
            backup_path = output.path / BACKUP_FILE
            results = predict_live(
                model,
                str(source),
                seconds,
                reconnect_seconds,
                overlay_directory,
                backup_path,
                ca_file,
            )
        else:
            spans = None if labels is None else _load_spans(labels, source_path, files, model)
            cache_directory = Path(cache).expanduser()
            results = predict_files(
                model,
                files,
                cache_directory,
                overlay_directory,
                reader_overrides,
                spans is not None,
            )
            non_actions = UNKNOWN, model.manifest.background_class
            classes = [name for name in model.classes if name not in non_actions]
            readable_files = {name: files[name] for name in results.durations if name in files}
            write_drafts(output, results.segments, readable_files, source_path, classes)
            if spans is not None:
                scores = _score_results(results, spans, model.manifest.background_class)
                write_json(staging_directory / SCORES_FILE, scores)
        segments, max_duration = results.segments, max(results.durations.values())
        write_csv(staging_directory / SEGMENTS_FILE, segments)
        write_csv(staging_directory / "clips.csv", results.clips)
        write_timeline(staging_directory / "timeline.png", segments, max_duration)
        if actions is not None:
            write_csv(
                staging_directory / SPANS_FILE, build_span_table(segments, files, output.path)
            )
    if not is_live:
        _print_results(results, scores)
    console.print(f"Results: {output.path}")
    return Prediction(output.path, results.segments, results.clips, scores)


def _check_live_settings(
    is_live: bool, labels: object, seconds: float | None, reconnect_seconds: float
) -> None:
    if is_live and labels is not None:
        raise HomeactError("labels= applies to files, but source= is live. Remove it.")
    if not is_live and seconds is not None:
        raise HomeactError("seconds= limits a camera or a stream, but source= is not live.")
    for name, value in (("seconds", seconds or 0), ("reconnect_seconds", reconnect_seconds)):
        if not (isinstance(value, int | float) and value >= 0):
            raise HomeactError(f"{name}={value} must be a number of 0 or more.")


def _collect_reader_options(hz: float | None, reading: Mapping[str, Any] | None) -> dict[str, Any]:
    if reading is not None and not isinstance(reading, Mapping):
        raise HomeactError(f"reading={reading} must be a mapping, such as 'reading={{up:y}}'.")
    return {**(reading or {}), **({} if hz is None else {"hz": hz})}


def _load_spans(
    labels: str | Path, source: Path, files: Mapping[str, Path], bundle: Bundle
) -> pd.DataFrame:
    from homeact.prediction.ground_truth import load_ground_truth, match_class_names

    spans = load_ground_truth(Path(labels).expanduser(), source, files)
    return spans.assign(label=match_class_names(spans["label"], bundle.classes))


def _score_results(
    results: PredictionResults, spans: pd.DataFrame, background_class: str | None
) -> Scores:
    intervals = build_labeled_file_intervals(spans, results.durations)
    timeline = LabeledTimeline(
        results.segments, spans, intervals, results.window_scores, background_class
    )
    return score_timeline(timeline)[0]


def _print_results(results: PredictionResults, scores: Scores | None) -> None:
    table = results.clips
    if len(table) == 1 and len(results.segments):
        table = results.segments.drop(columns="path")
    rows = table.head(MAX_PRINTED_ROWS).round(2).astype(object).fillna("")
    print_table(list(table), rows.to_numpy())
    if len(table) > MAX_PRINTED_ROWS:
        console.print(f"... and {len(table) - MAX_PRINTED_ROWS} more rows.")
    if results.segments.empty and any(results.durations.values()):
        console.print("No person was tracked for long enough to produce a segment.")
    if scores:
        score_rows = [
            [title, "–" if scores[name] is None else f"{scores[name]:.3f}"]
            for name, title in (TIMELINE_METRICS | {"frame_accuracy": "frame accuracy"}).items()
        ]
        print_table(["score", "value"], score_rows)
