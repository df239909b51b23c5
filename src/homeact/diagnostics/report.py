"""The result of `homeact check`, and its terminal and HTML reports."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from homeact.console import print_table, result_console
from homeact.data.dataset import Dataset
from homeact.data.labels.overlaps import format_span
from homeact.data.spans import clamp_span
from homeact.diagnostics.data_checks import DUPLICATE_KINDS, count_items_by_group, select_faults
from homeact.diagnostics.label_errors import SuspectedLabelErrors
from homeact.reporting.html import embed_image, write_page
from homeact.structures.window_extraction import extract_span_windows
from homeact.structures.windows import WindowSettings
from homeact.visualization.sample_preview import render_sample_preview

MAX_PRINTED_FINDINGS_PER_KIND = 20
MAX_PRINTED_LABEL_ERRORS = 5
MAX_PAGE_FINDINGS_PER_KIND = 200
MAX_PAGE_GROUPS = 20
MAX_PREVIEWS = 12
GROUP_TITLES = {"home": "homes", "person": "people", "source": "sources"}


@dataclass(frozen=True)
class CheckResult:
    """The result of `homeact.check`.

    Attributes:
        class_statistics: One row per label; see `compute_class_statistics`.
        findings: The rows of `problems.csv`: `kind`, `subject` and `cause`.
        label_errors: The rows of `doubtful_labels.csv`, and how they were found.
        output_directory: The directory of those files and of `report.html`.
    """

    class_statistics: pd.DataFrame
    findings: pd.DataFrame
    label_errors: SuspectedLabelErrors
    output_directory: Path


def print_check_result(dataset: Dataset, result: CheckResult) -> None:
    """Print a summary of `dataset` and the first entries of `result` to standard output."""
    result_console.print(_format_summary(dataset) + "\n")
    print_table(*_format_class_table(result.class_statistics))
    for kind, rows in result.findings.groupby("kind", sort=False):
        result_console.print(f"\n{str(kind).capitalize()} ({len(rows)})")
        for row in rows.head(MAX_PRINTED_FINDINGS_PER_KIND).itertuples():
            result_console.print(f"  {row.subject}: {row.cause}")
        if (omitted_count := len(rows) - MAX_PRINTED_FINDINGS_PER_KIND) > 0:
            result_console.print(f"  and {omitted_count} more in problems.csv")
    if select_faults(result.findings).empty:
        result_console.print("\nNo faults found.")
    result_console.print(f"\nSuspected label errors\n  {result.label_errors.description}")
    for row in result.label_errors.items.head(MAX_PRINTED_LABEL_ERRORS).itertuples():
        result_console.print(f"  {row.path}: {_format_label_error(row)}")
    result_console.print(f"\nReport: {result.output_directory / 'report.html'}")


def write_check_page(path: Path, dataset: Dataset, result: CheckResult) -> None:
    """Write `result`, with previews of items of `dataset`, to the HTML file `path`."""
    write_page(
        path,
        "check",
        dataset=dataset,
        summary=_format_summary(dataset),
        class_table=_format_class_table(result.class_statistics),
        group_tables={
            name: counts.unstack(fill_value=0).sort_index().sort_index(axis=1)
            for name, counts in count_items_by_group(dataset.items).items()
            if counts.index.levshape[1] <= MAX_PAGE_GROUPS
        },
        fault_counts=select_faults(result.findings).groupby("kind", sort=False).size().to_dict(),
        findings=dict(iter(result.findings.groupby("kind", sort=False))),
        max_rows=MAX_PAGE_FINDINGS_PER_KIND,
        duplicates=_render_duplicate_previews(dataset, result.findings),
        label_error_description=result.label_errors.description,
        label_errors=[
            (_render_preview(dataset, row.Index), row.path, _format_label_error(row))
            for row in result.label_errors.items.head(MAX_PREVIEWS).itertuples()
        ],
    )


def _format_summary(dataset: Dataset) -> str:
    items = dataset.items
    titles = {"label": "classes", **GROUP_TITLES, "origin": "origins", "scene": "scenes"}
    counts = [
        f"{title}: {items[name].nunique()}" for name, title in titles.items() if name in items
    ]
    return f"{len(items)} {'simulated ' * dataset.simulated}items; {', '.join(counts)}"


def _format_class_table(statistics: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows."""
    titles = {"pose": "frames with a pose", **GROUP_TITLES}
    cells = statistics.astype(str)
    if "pose" in statistics:
        cells["pose"] = statistics["pose"].map("{:.0%}".format)
    header = ["class", *(titles.get(name, name) for name in statistics)]
    return header, cells.reset_index().to_numpy().tolist()


def _format_label_error(row: Any) -> str:
    is_whole_file = np.isnan(row.start) and np.isnan(row.end)
    label = row.label if is_whole_file else format_span(row.label, row.start, row.end)
    return f"labeled {label}, predicted {row.predicted} ({row.confidence:.0%})"


def _render_duplicate_previews(dataset: Dataset, findings: pd.DataFrame) -> list[tuple[str, str]]:
    """Return (data URL, path) entries, two for each pair of an original and its duplicate."""
    items, previews = dataset.items, []
    duplicates = findings["subject"][findings["kind"].isin(DUPLICATE_KINDS)]
    for duplicate in duplicates.head(MAX_PREVIEWS // 2):
        original = items["copy"][items["path"] == duplicate].iloc[0]
        paths = items["path"][items["path"].isin([original, duplicate])].drop_duplicates()
        previews += [(_render_preview(dataset, index), path) for index, path in paths.items()]
    return previews


def _render_preview(dataset: Dataset, item_index: int) -> str:
    path, start, end = dataset.items.loc[item_index, ["path", "start", "end"]]
    recording = dataset.recordings[path]
    start, end = clamp_span(start, end, recording.seconds)
    window = extract_span_windows(recording, start, end, WindowSettings(end - start, steps=24))
    return embed_image(render_sample_preview(dataset, item_index, window))
