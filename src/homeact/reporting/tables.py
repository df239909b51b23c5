"""The tables of a report, as they are written to CSV."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from homeact.evaluation.metrics import SUMMARY_METRICS


def build_metric_tables(metrics: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    """Return the tables of `metrics`, the content of metrics.json, by file stem."""
    timeline = metrics.get("timeline")
    folds = [{**metrics, "name": "all"}, *(metrics["folds"] if len(metrics["folds"]) > 1 else ())]
    classes = list(metrics["classes"])
    confusion = pd.DataFrame(metrics["confusion_matrix"], columns=classes)
    confusion.insert(0, "label", classes, allow_duplicates=True)
    tables = {
        "folds": pd.DataFrame(folds, columns=["name", "items", *SUMMARY_METRICS]),
        "classes": _build_table("label", metrics["classes"]),
        "confusion_matrix": confusion,
        "rooms": _build_table("room", metrics.get("rooms")),
        "ablations": pd.DataFrame(
            list(metrics.get("ablations", {}).items()), columns=["streams", "accuracy"]
        ),
        "thresholds": _build_table("label", (metrics.get("detection") or {}).get("classes")),
    }
    if timeline:
        rows = [{"name": fold["name"], **fold["timeline"]} for fold in folds if "timeline" in fold]
        tables["timeline_folds"] = pd.DataFrame(rows).drop(columns=["files", "classes"])
        tables["timeline_classes"] = _build_table("label", timeline["classes"])
    return {name: table for name, table in tables.items() if len(table)}


def _build_table(key: str, rows: Mapping[str, Mapping[str, Any]] | None) -> pd.DataFrame:
    return pd.DataFrame([{key: name, **row} for name, row in (rows or {}).items()])
