"""Reader of motion capture markers in C3D files."""

from pathlib import Path

import numpy as np
import pandas as pd

from homeact.errors import HomeactError, import_extra
from homeact.io.keypoints.raw_keypoints import RawKeypoints
from homeact.io.limits import MAX_DATA_MB, check_file_size
from homeact.io.table.columns import normalize_column_name

BLOCK_BYTES = 512
C3D_MAGIC_BYTE = 0x50
BIG_ENDIAN_PROCESSOR_TYPE = bytes([86])
METERS_PER_UNIT = {"mm": 0.001, "cm": 0.01, "m": 1.0}
DERIVED_POINT_PARAMETERS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS")
"""Parameters that list the model outputs which Vicon stores as points beside the markers."""


def read_c3d(path: Path) -> RawKeypoints:
    """Read the labeled markers of the C3D file `path`, in meters. Occluded markers are NaN."""
    check_file_size(path, MAX_DATA_MB)
    expected_frame_count = _read_header_frame_count(path)
    content = import_extra("ezc3d", "formats").c3d(str(path))
    point_group = content["parameters"]["POINT"]

    def get_parameter(name: str) -> list[str]:
        return [str(text).strip() for text in point_group.get(name, {}).get("value", [])]

    scale = METERS_PER_UNIT.get([*get_parameter("UNITS"), "mm"][0], 0.001)
    points = content["data"]["points"][:3].T * scale  # stored as (x y z 1, markers, frames)
    if len(points) < expected_frame_count:
        raise HomeactError(
            f"the file is truncated after {len(points)} of {expected_frame_count} frames"
        )
    derived_labels = {label for name in DERIVED_POINT_PARAMETERS for label in get_parameter(name)}
    markers = {
        index: label
        for index, label in enumerate(get_parameter("LABELS")[: points.shape[1]])
        if label not in derived_labels and not label.startswith("*")
    }
    # The subject prefix of a label such as `Anna:LWRA` is only needed with several subjects.
    names = [normalize_column_name(label.rpartition(":")[2]) for label in markers.values()]
    if len(set(names)) < len(names):
        names = [normalize_column_name(label) for label in markers.values()]
    return RawKeypoints(
        pd.DataFrame(index=range(1, len(points) + 1)),
        points[:, list(markers)].astype(np.float32),
        joint_names=tuple(names),
        rate_hz=float(content["header"]["points"]["frame_rate"]),
        up_axis=[*get_parameter("Y_SCREEN"), "z"][0].lower().removeprefix("+") or "z",
    )


def _read_header_frame_count(path: Path) -> int:
    """Parse the header without ezc3d, which crashes on a file that ends before its first frame."""
    with path.open("rb") as file:
        header = file.read(BLOCK_BYTES)
        if len(header) < BLOCK_BYTES or header[1] != C3D_MAGIC_BYTE or header[0] == 0:
            raise HomeactError("the file has no C3D header")
        file.seek((header[0] - 1) * BLOCK_BYTES + 3)
        dtype = ">u2" if file.read(1) == BIG_ENDIAN_PROCESSOR_TYPE else "<u2"
    header_fields = np.frombuffer(header, dtype).tolist()
    first_frame, last_frame, first_data_block = (header_fields[index] for index in (3, 4, 8))
    if path.stat().st_size <= (first_data_block - 1) * BLOCK_BYTES:
        raise HomeactError("the file is truncated before its first frame")
    return int(last_frame - first_frame + 1)
