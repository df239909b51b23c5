"""The inputs of a sweep's job other than `train`, as values for its resume key."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from homeact import config
from homeact.errors import HomeactError
from homeact.io.ros.occupancy_grid import read_occupancy_grid
from homeact.resume.keys import find_input_paths


def describe_job_inputs(settings: config.Config, output_directory: Path) -> list[Any]:
    """Return values that change with any file that a job reads.

    A file is identified by its size and timestamps, since hashing would make every shard read the
    whole dataset.

    Args:
        settings: The job's resolved settings.
        output_directory: The sweep's directory, which is excluded even if it lies inside an input.
    """
    paths = find_input_paths(settings)
    contents: list[Any] = []
    if settings.get("map"):
        contents.append(read_occupancy_grid(Path(settings["map"]).expanduser()))
    if data := settings.get("data"):
        # extract accepts unlabeled files, which `paths` covers. Other jobs report the error.
        with suppress(HomeactError):
            dataset = config.instantiate(
                data | dict.fromkeys(data.keys() & {"skip_bad_rows"}, True)
            )
            table = dataset.feature_table
            paths += dataset.media.values()
            contents += [dataset.items, dataset.recordings if table is None else table.matrix]
    cache_directory = Path(settings.get("cache") or output_directory).expanduser()
    excluded = output_directory.resolve(), cache_directory.resolve()
    for path in paths:
        for file in sorted(path.resolve().rglob("*")) if path.is_dir() else [path]:
            if file.is_file() and (file is path or not any(map(file.is_relative_to, excluded))):
                file_stat = file.stat()
                contents.append(
                    [file, file_stat.st_size, file_stat.st_mtime_ns, file_stat.st_ctime_ns]
                )
    return contents
