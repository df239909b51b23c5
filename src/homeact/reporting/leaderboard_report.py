"""Writes a leaderboard as an HTML page and a CSV file, and prints it."""

import shlex
from pathlib import Path

import pandas as pd

from homeact.console import print_table, result_console
from homeact.evaluation.leaderboard import NOT_SIGNIFICANT, Leaderboard
from homeact.io.table.writer import write_csv
from homeact.reporting.html import write_page

LEADERBOARD_FILE = "leaderboard.csv"
COST_COLUMNS = ("fit_seconds", "latency_ms", "size_mb")
HEADER = ("entry", "accuracy", "95% CI", "vs. best", "fit s", "ms", "MB")


def write_leaderboard_report(leaderboard: Leaderboard, directory: Path) -> None:
    """Write `leaderboard` to report.html and leaderboard.csv in `directory`, and print it."""
    table, report_path = leaderboard.table, directory / "report.html"
    is_finished = table["status"] == "ok"
    rows = [{**row, "cells": _format_cells(row)} for _, row in table[is_finished].iterrows()]
    failures = [f"{row['name']}: {row['status']}" for _, row in table[~is_finished].iterrows()]
    failures += [
        f"{row['name']}: the ONNX export failed: {row['export_error']}."
        for row in rows[1:]  # the winner's export error is among its own warnings
        if pd.notna(row["export_error"])
    ]
    summary, warnings = _format_summary(leaderboard), leaderboard.winner.metrics["cautions"]
    write_page(
        report_path,
        "leaderboard",
        winner=leaderboard.winner,
        header=HEADER,
        rows=rows,
        summary=summary,
        warnings=[*warnings, *failures],
    )
    write_csv(directory / LEADERBOARD_FILE, table)
    print_table(HEADER, [row["cells"] for row in rows])
    for line in [*failures, *warnings, *summary, f"Report: {report_path}"]:
        result_console.print(line)


def _format_cells(row: pd.Series) -> list[str]:
    low, high, comparison = row["accuracy_low"], row["accuracy_high"], row["against_best"]
    return [
        row["name"] + " (leaks)" * row["leaks"],
        f"{row['accuracy']:.1%}",
        "–" if pd.isna(low) else f"{100 * low:.1f}–{high:.1%}",
        "not significant" if comparison == NOT_SIGNIFICANT else comparison,
        *("–" if pd.isna(row[key]) else f"{row[key]:.1f}" for key in COST_COLUMNS),
    ]


def _format_summary(leaderboard: Leaderboard) -> list[str]:
    winner, table = leaderboard.winner, leaderboard.table
    lines = [f"Tested on {winner.metrics['items']} items in {winner.metrics['split']}."]
    if rooms := winner.metrics.get("rooms"):
        lines.append(
            f"Averaged over rooms, {winner.name} has a precision of "
            f"{rooms['mean']['precision']:.1%} and a recall of {rooms['mean']['recall']:.1%}."
        )
    if "seed_count" in table:
        lines += _format_seed_statistics(table)
    if (table["status"] == "ok").sum() > 1:
        lines.append(_format_expected_accuracy(leaderboard))
    exportable = table[table["latency_ms"].notna()]
    if exportable.empty:
        return lines
    best = exportable.iloc[0]
    comparable = exportable[exportable["against_best"] == NOT_SIGNIFICANT]
    if len(faster := comparable[comparable["latency_ms"] < best["latency_ms"] / 2]):
        name = faster.sort_values("latency_ms")["name"].iloc[0]
        lines.append(f"{name} has less than half the latency and is not significantly worse.")
    argument = shlex.quote(f"run={winner.folder.parent / best['run']}")
    return [*lines, f"Recommended for export: {best['name']}. Run: homeact export {argument}"]


def _format_seed_statistics(table: pd.DataFrame) -> list[str]:
    rows = table.dropna(subset="configuration").drop_duplicates("configuration")
    lines = ["Accuracy over seeds (mean ± standard deviation):"]
    for row in rows.sort_values(["leaks", "accuracy_mean"], ascending=[True, False]).itertuples():
        spread = f" ± {row.accuracy_std:.1%} ({row.seed_count} seeds)"
        suffix = spread if row.seed_count > 1 else " (1 seed)"
        lines.append(f"{row.configuration}: {row.accuracy_mean:.1%}{suffix}")
    return lines


def _format_expected_accuracy(leaderboard: Leaderboard) -> str:
    if leaderboard.winner.metrics["leaks"]:
        return "The split leaks, so no score here estimates the accuracy on new people or homes."
    if leaderboard.fair_accuracy is None or leaderboard.fair_interval is None:
        return (
            "The top score is optimistically biased by its selection. Correcting this requires all "
            "entries to be tested on the same items, from two or more groups."
        )
    low, high = leaderboard.fair_interval
    return (
        f"Expect an accuracy of {leaderboard.fair_accuracy:.1%} ({low:.1%} to {high:.1%}) from the "
        "best entry. This estimate selects the entry on some groups and tests it on the others."
    )
