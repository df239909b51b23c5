"""Times and checks `homeact predict`: python -m benchmarks.runtime [CASE ...]

The model is the default one, trained on the labeled home videos first. Commands are timed as a
user sees them: a new process, an empty recording cache, converted models. HOMEACT_BENCHMARK_CACHE
may name a recording cache, which skips the extraction for training and for `visitors`.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.camera import serve_mjpeg_camera
from benchmarks.peer import time_reference_pipeline
from benchmarks.perception import PEAK_MEMORY_SCRIPT, get_data_path, make_720p_video
from benchmarks.perception_quality import EMPTY_INTERVALS
from homeact.io.video.capture import read_live_frames
from homeact.io.video.reader import read_duration, read_frames
from homeact.runtime.bundle import load_bundle
from homeact.runtime.stream import Stream

LIVE_HZ, LIVE_SECONDS = 15, 30
STAMP_BITS, STAMP_CELL_SIZE = 12, 16


def time_command(*arguments):
    """Run a homeact command, and return its wall-clock seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.run(
        [sys.executable, "-c", PEAK_MEMORY_SCRIPT, *arguments], text=True, capture_output=True
    )
    if process.returncode:
        sys.exit(process.stderr)
    peak = re.search(r"VmHWM:\s*(\d+)", process.stdout)
    return time.perf_counter() - start, int(peak[1]) / 1024 if peak else float("nan")


def time_predict(bundle, source, directory, cache=None):
    cache = cache or tempfile.mkdtemp(dir=directory)
    arguments = f"bundle={bundle}", f"source={source}", f"cache={cache}", f"out={directory / 'out'}"
    return time_command("predict", *arguments, "overwrite=true")


def train_bundle(directory):
    cache = os.environ.get("HOMEACT_BENCHMARK_CACHE", directory / "cache")
    arguments = (
        f"data.root={get_data_path('homes/spans.csv')}",
        f"cache={cache}",
        f"out={directory / 'run'}",
    )
    time_command("train", "data=clips", "explain=false", *arguments)
    time_command("export", f"run={directory / 'run'}", f"out={directory / 'bundle'}")
    return directory / "bundle"


def benchmark_speed(bundle, directory):
    video = make_720p_video(directory)
    time_predict(
        bundle, get_data_path("speed/home_720p.mp4"), directory
    )  # compiles for this frame size, once
    duration_seconds, homeact_seconds, reference_seconds = (
        read_duration(video),
        time_predict(bundle, video, directory)[0],
        time_reference_pipeline([video]),
    )
    yield (
        f"{duration_seconds:.0f} s of 720p, the reference pipeline",
        f"{duration_seconds / reference_seconds:.1f}× real time",
        "",
    )
    speedup = reference_seconds / homeact_seconds
    measured = f"{duration_seconds / homeact_seconds:.1f}× real time, {speedup:.1f}× the reference"
    yield "The same, video to segments", measured, "8× real time, 4× the reference"


def stamp_frame(rgb, frame_index):
    """Encode `frame_index` in the top left corner of `rgb`, as black and white squares."""
    bits = (frame_index >> np.arange(STAMP_BITS)) & 1
    rgb = rgb.copy()
    rgb[:STAMP_CELL_SIZE, : STAMP_BITS * STAMP_CELL_SIZE] = (
        255 * bits.repeat(STAMP_CELL_SIZE)[:, None]
    )
    return rgb


def read_stamp(rgb):
    bits = rgb[STAMP_CELL_SIZE // 2, STAMP_CELL_SIZE // 2 :: STAMP_CELL_SIZE, 1][:STAMP_BITS] > 128
    return int(bits @ (1 << np.arange(STAMP_BITS)))


def benchmark_live(bundle, directory):
    """Measure the latency from sending a frame to its Update. The camera shares the cores."""
    frames = read_frames(make_720p_video(directory, LIVE_SECONDS), LIVE_HZ)
    stamped_frames = (stamp_frame(rgb, frame_index) for frame_index, (_, rgb) in enumerate(frames))
    stream, latencies = Stream(load_bundle(bundle)), []
    stream.warm_up()
    with (
        serve_mjpeg_camera([stamped_frames], LIVE_HZ) as (url, send_times),
        closing(read_live_frames(url, 10, 0)) as live,
    ):
        for seconds, rgb in live:
            if stream.push(rgb, seconds):
                latencies.append(time.perf_counter() - send_times[read_stamp(rgb)])
    median, p95 = 1000 * np.percentile(latencies, [50, 95])
    measured = (
        f"{p95:.0f} ms (median {median:.0f} ms, {len(latencies) / seconds:.1f} results a second)"
    )
    yield "Live 720p, frame to result, 95th percentile", measured, "100 ms"


def benchmark_startup(bundle, directory):
    clip = get_data_path("homes/person1/adl_16.mp4")
    first, *later = (time_predict(bundle, clip, directory)[0] for _ in range(4))
    measured = f"{np.median(later):.1f} s (the first of four runs: {first:.1f} s)"
    yield f"Command to results, a clip of {read_duration(clip):.1f} s", measured, "3 s"


def benchmark_visitors(bundle, directory):
    cache = os.environ.get("HOMEACT_BENCHMARK_CACHE")
    time_predict(bundle, get_data_path("speed/come_and_go_139s.mp4"), directory, cache)
    segments = pd.read_csv(directory / "out/segments.csv")
    starts, ends = np.transpose(EMPTY_INTERVALS)
    overlap = np.minimum.outer(segments["end"].to_numpy(), ends) - np.maximum.outer(
        segments["start"].to_numpy(), starts
    )
    yield "Segments that overlap an empty interval", str((overlap > 1e-6).any(axis=1).sum()), "0"
    visit = np.searchsorted(ends, (segments["start"] + segments["end"]) / 2)
    changes = segments.groupby(visit).size() - 1
    yield "Label changes for each visitor", ", ".join(map(str, changes)), "2 at most"


def benchmark_memory(bundle, directory, durations_minutes):
    first = None
    for minutes in durations_minutes:
        peak = time_predict(bundle, make_720p_video(directory, 60 * minutes), directory)[1]
        first = first or peak
        yield f"Peak memory, {minutes} min of 720p", f"{peak:.0f} MB ({peak / first:.2f}×)", "flat"


CASES = {
    "speed": benchmark_speed,
    "live": benchmark_live,
    "start": benchmark_startup,
    "visitors": benchmark_visitors,
    "memory": lambda bundle, directory: benchmark_memory(bundle, directory, (1, 6)),
    "hour": lambda bundle, directory: benchmark_memory(bundle, directory, (6, 60)),
}


def main(*names):
    if unknown := set(names) - CASES.keys():
        sys.exit(f"There is no case {unknown.pop()}. Choose from: {', '.join(CASES)}")
    os.environ["no_proxy"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as temporary_directory:
        bundle = train_bundle(Path(temporary_directory))
        print("| Case | Measured | Target |\n| --- | --- | --- |")
        for name in names or [name for name in CASES if name != "hour"]:
            for row in CASES[name](bundle, Path(tempfile.mkdtemp(dir=temporary_directory))):
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
