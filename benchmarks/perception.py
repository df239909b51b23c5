"""Times `homeact extract` against the reference pipeline.

Usage: python -m benchmarks.perception [CASE ...]

homeact is timed end to end: a new process, an empty recording cache, converted models. Without a
case, those of DEFAULT_CASES run. HOMEACT_HOME_VIDEOS may name a directory of untrimmed 480p videos,
such as those of Charades, to replace the short clips of `homes`.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from itertools import chain, count, cycle, islice
from pathlib import Path

import av
import cv2

from benchmarks.peer import time_reference_pipeline, time_ultralytics
from benchmarks.perception_quality import EMPTY_INTERVALS
from homeact.cpu import get_cpu_count
from homeact.io.discovery import find_media
from homeact.io.video.reader import VideoReader, read_duration, read_frames
from homeact.io.video.writer import write_video
from homeact.perception.backends import get_gpu_name, load_backend
from homeact.perception.engines.model_cache import get_converted_model
from homeact.perception.perceiver import Perceiver
from homeact.perception.settings import PerceptionSettings
from homeact.runtime.bundle import load_bundle
from homeact.runtime.stream import Stream

OBJECTS_AT_10_HZ = "perception.objects_hz=10"
REFERENCE_STRIDE = 5  # The reference pipeline's time per frame is constant.
EMPTY_ROOM_SECONDS = 60
CLIP_STRIDE = 6  # For the reference pipeline, and for homeact with objects at 10 Hz
PEAK_MEMORY_SCRIPT = (
    "import sys; from homeact.cli.main import main; code = main(); "
    "print(open('/proc/self/status').read() if sys.platform == 'linux' else ''); sys.exit(code)"
)


def get_data_path(name):
    return Path(os.environ["HOMEACT_TEST_DATA"], name)


def write_looped_video(source, duration_seconds, output_path):
    """Remux `source` repeatedly to `output_path`, up to about `duration_seconds`."""
    period = Fraction(read_duration(source))
    with av.open(str(output_path), "w") as target:
        stream = None
        for repetition in range(round(duration_seconds / period)):
            with av.open(str(source)) as original:
                video = original.streams.video[0]
                stream = stream or target.add_stream_from_template(video)
                pts_offset = round(repetition * period / video.time_base)
                for packet in original.demux(video):
                    if packet.size:
                        packet.pts, packet.dts = packet.pts + pts_offset, packet.dts + pts_offset
                        packet.stream = stream
                        target.mux(packet)
    return output_path


def make_720p_video(directory, duration_seconds=120):
    """One person at home: H.264 at 15 frames per second, as recorded."""
    return write_looped_video(
        get_data_path("speed/home_720p.mp4"),
        duration_seconds,
        directory / f"720p-{duration_seconds}.mp4",
    )


def make_1080p_clips(directory):
    """Scale the 30 fps videos of a garden and of two homes up to 1080 lines of H.264."""
    homes = [find_media(get_data_path(f"homes/{name}")) for name in ("person1", "person4")]
    directory.mkdir()
    for index, source in enumerate([get_data_path("speed/garden_1768x994.mp4"), *chain(*homes)]):
        frames = (
            (timestamp, cv2.resize(rgb, (round(1080 * rgb.shape[1] / len(rgb)), 1080)))
            for timestamp, rgb in read_frames(source)
        )
        write_video(directory / f"{index}.mp4", frames)
    return directory


def get_home_directory():
    return Path(os.environ.get("HOMEACT_HOME_VIDEOS") or get_data_path("homes"))


def compile_models(videos, **settings):
    """Fill the model cache for the frame shapes of `videos`, as an earlier run would have."""
    perceiver = Perceiver(PerceptionSettings(**settings))
    for video in videos:
        perceiver.reset()
        perceiver.step(rgb := next(read_frames(video))[1], 0.0)
        perceiver.backend.detector.detect(rgb, coarse=True)


def run_extract(root, cache, *arguments, cpus=None):
    """Return the wall-clock seconds and the peak resident memory in MB, on the given `cpus`."""
    output_path = next(path for n in count() if not (path := Path(f"{cache}-out{n}")).exists())
    arguments = ["extract", f"data.root={root}", f"cache={cache}", f"out={output_path}", *arguments]
    start_time = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-c", PEAK_MEMORY_SCRIPT, *arguments],
        text=True,
        preexec_fn=cpus and (lambda: os.sched_setaffinity(0, cpus)),
    )
    peak = re.search(r"VmHWM:\s*(\d+)", output)
    return time.perf_counter() - start_time, int(peak[1]) / 1024 if peak else float("nan")


def time_decoding(videos):
    def count_frames(video):
        return sum(
            1 for _ in VideoReader(video, 10, thread_count=max(get_cpu_count() // len(videos), 1))
        )

    start_time = time.perf_counter()
    with ThreadPoolExecutor(get_cpu_count()) as pool:
        list(pool.map(count_frames, videos))
    return time.perf_counter() - start_time


def format_speed_rows(title, timings):
    """`timings` holds (method, video seconds, elapsed seconds), with the reference first."""
    reference_speed = timings[0][1] / timings[0][2]
    for method, video_seconds, elapsed_seconds in timings:
        speed = video_seconds / elapsed_seconds
        yield (
            f"{title}: {method}",
            f"{elapsed_seconds:.1f} s for {video_seconds:.0f} s",
            f"{speed:.1f}×",
            f"{speed / reference_speed:.2f}×",
        )


def estimate_reference_seconds(videos):
    """Time the reference pipeline on every fifth video, and scale by the sampled frames."""
    frame_counts = [sum(1 for _ in read_frames(video, 10)) for video in videos]
    elapsed_seconds = time_reference_pipeline(videos[::REFERENCE_STRIDE])
    return elapsed_seconds * sum(frame_counts) / sum(frame_counts[::REFERENCE_STRIDE])


def benchmark_1080p(directory):
    videos = find_media(root := make_1080p_clips(directory / "clips"))
    for precision in ("auto", "int8"):
        compile_models(videos, objects_hz=10, precision=precision)
    timings = {
        "reference pipeline": time_reference_pipeline(videos),
        "pose and objects at 10 Hz": run_extract(root, directory / "a", OBJECTS_AT_10_HZ)[0],
        "the same with precision=int8": run_extract(
            root, directory / "b", OBJECTS_AT_10_HZ, "perception.precision=int8"
        )[0],
        "default settings": run_extract(root, directory / "c")[0],
        "decoding only": time_decoding(videos),
    }
    video_seconds = sum(map(read_duration, videos))
    rows = [(method, video_seconds, seconds) for method, seconds in timings.items()]
    return format_speed_rows("Upscaled to 1080p", rows)


def benchmark_home(directory):
    videos = find_media(root := get_home_directory())
    compile_models(videos)
    video_seconds = sum(map(read_duration, videos))
    timings = [
        (
            "reference pipeline, scaled from 1 in 5",
            video_seconds,
            estimate_reference_seconds(videos),
        ),
        ("default settings", video_seconds, run_extract(root, directory / "cache")[0]),
    ]
    return format_speed_rows(f"{len(videos)} home videos", timings)


def benchmark_names(directory):
    from benchmarks.runtime import time_command

    (root := directory / "videos").mkdir()
    videos = find_media(get_home_directory())[::REFERENCE_STRIDE]
    for index, video in enumerate(videos):
        shutil.copyfile(video, root / f"{index}{video.suffix}")
    compile_models(videos)
    get_converted_model("siglip2")
    paths = f"source={root}", f"cache={directory / 'cache'}", f"out={directory / 'out'}"
    elapsed_seconds, _ = time_command("predict", "actions=paper", *paths)
    video_seconds = sum(map(read_duration, videos))
    measured = f"{elapsed_seconds:.1f} s for {video_seconds:.0f} s"
    yield "predict actions=paper", measured, f"{video_seconds / elapsed_seconds:.2f}×", ""


def measure_empty_room(stream):
    """Return the fraction of one core that `stream` uses on decoded frames of an empty room."""
    frames = [
        cv2.resize(rgb, (1280, 720))
        for timestamp, rgb in islice(read_frames(get_data_path("speed/come_and_go_139s.mp4")), 100)
        if timestamp < EMPTY_INTERVALS[0][1] - 1  # A shadow precedes the first visitor.
    ]
    timed_frames = ((rgb, index / 10) for index, rgb in enumerate(cycle(frames + frames[::-1])))
    for rgb, timestamp in islice(timed_frames, 30):  # The first frames load and compile models.
        stream.push(rgb, timestamp)
    start_time = time.process_time()
    for rgb, timestamp in islice(timed_frames, 10 * EMPTY_ROOM_SECONDS):
        stream.push(rgb, timestamp)
    return (time.process_time() - start_time) / EMPTY_ROOM_SECONDS


def benchmark_live(directory):
    from benchmarks import runtime

    os.environ["no_proxy"] = "127.0.0.1"
    bundle = runtime.train_bundle(directory)
    usage = measure_empty_room(Stream(load_bundle(bundle)))
    yield "An empty room in a loop, upscaled to 720p", f"{usage:.1%} of a core", "", ""
    for title, measured, *_ in runtime.benchmark_live(bundle, directory):
        yield title, measured, "", ""


def benchmark_scaling(directory):
    """The speedup is relative to one core."""
    cpus = sorted(os.sched_getaffinity(0))[: get_cpu_count()]
    inputs = {
        "One long video": (get_data_path("speed/come_and_go_139s.mp4"), 1),
        "One JHMDB clip in 3": (get_data_path("jhmdb"), 3),
    }
    for title, (root, stride) in inputs.items():
        videos = find_media(root)[::stride] if root.is_dir() else [root]
        video_seconds, timings = sum(map(read_duration, videos)), []
        for cpu_count in (n for n in (1, 2, 4, 8, 16) if n <= len(cpus)):
            cache = directory / f"{stride}-{cpu_count}"
            # Compiled models are cached for each number of cores.
            run_extract(
                get_data_path("speed/home_720p.mp4"), f"{cache}-warm", cpus=cpus[:cpu_count]
            )
            seconds, _ = run_extract(root, cache, f"shards={stride}", cpus=cpus[:cpu_count])
            timings.append((f"{cpu_count} cores", video_seconds, seconds))
        yield from format_speed_rows(title, timings)


def time_detector(frames, device):
    """Return the seconds that homeact's detector takes for `frames`, after a warm-up."""
    backend = load_backend(PerceptionSettings(device=device))
    for _ in range(2):
        start_time = time.perf_counter()
        for _ in backend.detection_executor.map(backend.detector.detect, frames):
            pass
    return time.perf_counter() - start_time


def benchmark_cuda(directory):
    if get_gpu_name() is None:
        sys.exit("The cuda case needs a GPU that PyTorch can use.")
    video = get_data_path("speed/come_and_go_139s.mp4")
    frames, video_seconds = [rgb for _, rgb in read_frames(video, 10)], read_duration(video)
    timings = {
        "Ultralytics, frame by frame": time_ultralytics(frames, "cuda", 1),
        "Ultralytics, batches of 16": time_ultralytics(frames, "cuda", 16),
        "homeact, with its feature maps": time_detector(frames, "cuda"),
    }
    rows = [(method, video_seconds, seconds) for method, seconds in timings.items()]
    yield from format_speed_rows(f"YOLO on {get_gpu_name()}", rows)
    root = get_data_path("jhmdb")
    video_seconds, rows = sum(map(read_duration, find_media(root))), []
    for device in ("cpu", "cuda"):
        arguments = OBJECTS_AT_10_HZ, f"perception.device={device}"
        rows.append((device, video_seconds, run_extract(root, directory / device, *arguments)[0]))
    yield from format_speed_rows("JHMDB, pose and objects at 10 Hz", rows)


def benchmark_clips(directory):
    root = get_data_path("jhmdb")
    clips = find_media(root)
    durations = [read_duration(clip) for clip in clips]
    total_seconds, subset_seconds = sum(durations), sum(durations[::CLIP_STRIDE])
    shard = f"shards={CLIP_STRIDE}"
    timings = [
        (
            f"reference pipeline, 1 in {CLIP_STRIDE}",
            subset_seconds,
            time_reference_pipeline(clips[::CLIP_STRIDE]),
        ),
        (
            "objects at 10 Hz, same clips",
            subset_seconds,
            run_extract(root, directory / "a", OBJECTS_AT_10_HZ, shard)[0],
        ),
        ("default settings, all", total_seconds, run_extract(root, directory / "b")[0]),
        ("already cached", total_seconds, run_extract(root, directory / "b")[0]),
        ("decoding only", total_seconds, time_decoding(clips)),
    ]
    return format_speed_rows(f"{len(clips)} clips", timings)


def benchmark_memory(directory):
    baseline_peak = None
    for minutes in (6, 60):
        elapsed_seconds, peak = run_extract(
            make_720p_video(directory, 60 * minutes), directory / "cache"
        )
        baseline_peak = baseline_peak or peak
        measured = f"peak {peak:.0f} MB ({peak / baseline_peak:.2f}×), {elapsed_seconds:.0f} s"
        yield f"{minutes} minutes of 720p", measured, f"{60 * minutes / elapsed_seconds:.1f}×", ""


def benchmark_encoder(directory):
    """SigLIP 2 on 24 images, against transformers' defaults at their better batch size."""
    from homeact.perception.engines.imports import load_pretrained

    images = [next(read_frames(path))[1] for path in find_media(get_data_path("stills"))[::42]]
    encoder = load_backend(PerceptionSettings(encoders=("siglip2",))).encoders["siglip2"]
    model = load_pretrained("SiglipVisionModel", "siglip2").requires_grad_(False)
    processor = load_pretrained("AutoImageProcessor", "siglip2")

    def time_per_image(embed, batch):
        embed(images[:batch])
        start_time = time.perf_counter()
        for index in range(0, len(images), batch):
            embed(images[index : index + batch])
        return 1000 * (time.perf_counter() - start_time) / len(images)

    def embed_with_transformers(batch):
        return model(**processor(images=batch, return_tensors="pt"))

    reference_ms = min(time_per_image(embed_with_transformers, batch) for batch in (1, 8))
    homeact_ms = time_per_image(encoder.embed_images, 2)
    yield "SigLIP 2: transformers", f"{reference_ms:.0f} ms per image", "", "1.00×"
    yield (
        "SigLIP 2: homeact",
        f"{homeact_ms:.0f} ms per image",
        "",
        f"{reference_ms / homeact_ms:.2f}×",
    )


CASES = {
    "1080p": benchmark_1080p,
    "home": benchmark_home,
    "names": benchmark_names,
    "live": benchmark_live,
    "scaling": benchmark_scaling,
    "cuda": benchmark_cuda,
    "clips": benchmark_clips,
    "memory": benchmark_memory,
    "encoder": benchmark_encoder,
}
DEFAULT_CASES = ("1080p", "home", "names", "live")


def main(*names):
    if unknown := set(names) - CASES.keys():
        sys.exit(f"Unknown case {unknown.pop()}. Choose from: {', '.join(CASES)}")
    load_backend(PerceptionSettings())
    print("| Case | Measured | Real time | Speedup |\n| --- | --- | --- | --- |")
    for name in names or DEFAULT_CASES:
        with tempfile.TemporaryDirectory() as directory:
            for row in CASES[name](Path(directory)):
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
