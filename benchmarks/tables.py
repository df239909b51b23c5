"""Load time of large synthetic tables, from the file to a validated dataset."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.data.loaders.time_series import load_keypoints, load_table
from homeact.data.prepare import extract_missing_recordings
from homeact.io.spans import read_spans
from homeact.perception.settings import PerceptionSettings


def make_table(row_count, column_names):
    values = np.random.default_rng(0).random((row_count, len(column_names))).round(5)
    return pd.DataFrame(values, columns=column_names).assign(
        label=np.array(["read", "eat", "walk"])[np.arange(row_count) // 500 % 3],
        person=np.arange(row_count) * 10 // row_count,
    )


def generate_cases(row_count):
    indices = np.arange(row_count)
    sensors = make_table(row_count, [f"axis{n}" for n in range(6)]).assign(time=indices / 50)
    starts = indices % 100 * 4.0
    spans = pd.DataFrame({"path": indices // 100, "start": starts, "end": starts + 3.5})
    landmarks = [f"{axis}{joint}" for joint in range(33) for axis in "xyz"]
    table_loader, keypoint_loader = add_validation(load_table), add_validation(load_keypoints)
    yield "Spans", spans.assign(label="read"), {}, read_spans
    yield "Sensor channels", sensors, {}, table_loader
    yield "The same with decimal commas", sensors, {"sep": ";", "decimal": ","}, table_loader
    yield "Feature rows", make_table(row_count, [f"f{n}" for n in range(20)]), {}, table_loader
    yield "MediaPipe landmarks", make_table(row_count // 10, landmarks), {}, keypoint_loader


def add_validation(load):
    return lambda path: extract_missing_recordings(load(path), PerceptionSettings(), path.parent)


def main(row_count=1_000_000):
    print(
        "| Table | Rows × columns | MB | Seconds | CPU seconds |\n| --- | --- | --- | --- | --- |"
    )
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        for title, table, csv_options, load in generate_cases(row_count):
            table.to_csv(path, index=False, **csv_options)
            wall, cpu = time.perf_counter(), time.process_time()
            load(path)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            shape, size = f"{len(table):,} × {table.shape[1]}", path.stat().st_size / 1e6
            print(f"| {title} | {shape} | {size:.0f} | {wall:.1f} | {cpu:.1f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
