"""Camera intrinsics from a `CameraInfo` message, a calibration file or a field of view."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from homeact.errors import HomeactError
from homeact.mapping.geometry.camera import FISHEYE_MODELS, CameraIntrinsics

COEFFICIENT_COUNTS = {"plumb_bob": (4, 5, 8), "rational_polynomial": (8, 12, 14)} | dict.fromkeys(
    FISHEYE_MODELS, (4,)
)
# A count of 4 is absent because both plumb_bob and equidistant accept it.
MODEL_BY_COEFFICIENT_COUNT = {5: "plumb_bob"} | dict.fromkeys((8, 12, 14), "rational_polynomial")
MODEL_KEYS = ("distortion_model", "camera_model", "lens_model", "model_type", "model")
MODEL_SYNONYMS = {"radtan": "plumb_bob", "brown_conrady": "plumb_bob"} | dict.fromkeys(
    ("fisheye", "kannala_brandt", "opencv_fisheye"), "equidistant"
)

IntrinsicsLoader = Callable[[tuple[int, int]], CameraIntrinsics | None]
"""Returns the user's intrinsics for an image (width, height), or None if there are none."""


def parse_camera_info(message: Any, image_topic: str, source_name: str) -> CameraIntrinsics:
    """Convert a ROS 1 or ROS 2 `CameraInfo` to intrinsics.

    Args:
        message: The `CameraInfo`.
        image_topic: The images' topic. Rectified images (`image_rect`) use the projection matrix.
        source_name: Identifies the message in errors.
    """
    # ROS 1 has uppercase field names.
    matrix, projection, distortion = (
        np.array(getattr(message, name if hasattr(message, name) else name.upper()), float)
        for name in "kpd"
    )
    matrix, model_name = matrix.reshape(3, 3), message.distortion_model
    if "image_rect" in image_topic and projection[0] > 0:
        matrix, distortion = projection.reshape(3, 4)[:, :3].copy(), np.zeros(0)
        model_name = "plumb_bob"
    size = (message.width, message.height)
    if message.roi.width and message.roi.height:
        matrix[:2, 2] -= (message.roi.x_offset, message.roi.y_offset)
        size = (message.roi.width, message.roi.height)
    intrinsics = CameraIntrinsics(size, matrix, tuple(distortion))
    _validate_intrinsics(intrinsics, source_name)
    return _resolve_lens_model(intrinsics, {"distortion_model": model_name}, source_name)


def load_intrinsics(
    calibration: str | Path | None, fov_degrees: float | None, size: tuple[int, int]
) -> CameraIntrinsics | None:
    """Return the intrinsics that the user specified, or None if both options are None.

    Args:
        calibration: A YAML file from ROS's camera_calibration.
        fov_degrees: Horizontal field of view of an ideal pinhole camera. Excludes `calibration`.
        size: Image width and height in pixels.
    """
    if calibration is not None and fov_degrees is not None:
        raise HomeactError("Set either calibration= or fov_degrees=, not both.")
    if calibration is not None:
        return _read_calibration(Path(calibration).expanduser()).scale_to(size)
    if fov_degrees is None:
        return None
    if not (isinstance(fov_degrees, int | float) and 10 <= fov_degrees <= 160):
        raise HomeactError(
            f"fov_degrees={fov_degrees} must be the horizontal field of view, from 10 to 160."
        )
    focal_length = size[0] / 2 / np.tan(np.radians(fov_degrees) / 2)
    return CameraIntrinsics.from_focal_length(size, focal_length)


def _read_calibration(path: Path) -> CameraIntrinsics:
    try:
        content = yaml.load(path.read_bytes(), yaml.BaseLoader)
        intrinsics = CameraIntrinsics(
            (int(content["image_width"]), int(content["image_height"])),
            np.array(content["camera_matrix"]["data"], float).reshape(3, 3),
            tuple(np.array(content["distortion_coefficients"]["data"], float)),
        )
    except OSError as error:
        raise HomeactError(f"Cannot read the calibration {path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise HomeactError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    except (KeyError, TypeError, ValueError) as error:
        raise HomeactError(
            f"{path} is not a file from ROS's camera_calibration. It requires image_width, "
            "image_height, camera_matrix and distortion_coefficients."
        ) from error
    declared_models = {key: str(content[key]) for key in MODEL_KEYS if key in content}
    # OpenCV's calibration sample records the model as a flag.
    if "fisheye_model" in content:
        is_fisheye = content["fisheye_model"] in ("1", "true", "True")
        declared_models["fisheye_model"] = "equidistant" if is_fisheye else "plumb_bob"
    _validate_intrinsics(intrinsics, str(path))
    return _resolve_lens_model(intrinsics, declared_models, str(path))


def _validate_intrinsics(intrinsics: CameraIntrinsics, source_name: str) -> None:
    is_finite = np.isfinite([*intrinsics.matrix.flat, *intrinsics.distortion]).all()
    min_focal_length = intrinsics.matrix.diagonal()[:2].min()
    if not (is_finite and min(intrinsics.size) > 0 and min_focal_length > 1):
        raise HomeactError(
            f"{source_name} contains no valid calibration. Calibrate the camera and set "
            "calibration=FILE, or set fov_degrees=."
        )


def _resolve_lens_model(
    intrinsics: CameraIntrinsics, declared_models: dict[str, str], source_name: str
) -> CameraIntrinsics:
    """Set `model` from the calibration's model fields, or else from its coefficient count."""
    coefficients = intrinsics.distortion
    names = {name.strip().lower() for name in declared_models.values()}
    # Kalibr's `camera_model: pinhole` is compatible with every distortion model.
    models = {MODEL_SYNONYMS.get(name, name) for name in names - {"", "none", "pinhole"}}
    if len(models) > 1 or not models <= COEFFICIENT_COUNTS.keys():
        fields = ", ".join(f"{key}: {name}" for key, name in declared_models.items())
        raise HomeactError(
            f"{source_name} declares an unsupported or contradictory lens model ({fields}). "
            f"Set calibration=FILE with exactly one of: {', '.join(COEFFICIENT_COUNTS)}."
        )
    if models:
        model = models.pop()
    elif not any(coefficients):
        return intrinsics
    elif not (model := MODEL_BY_COEFFICIENT_COUNT.get(len(coefficients), "")):
        raise HomeactError(
            f"{source_name} has {len(coefficients)} distortion coefficients but no "
            "distortion_model. Set distortion_model to equidistant for a fisheye calibration, "
            "or else to plumb_bob."
        )
    if model in FISHEYE_MODELS and not any(coefficients[4:]):
        # Some drivers always publish five coefficients.
        coefficients = coefficients[:4] if any(coefficients) else (0.0,) * 4
    if any(coefficients) and len(coefficients) not in COEFFICIENT_COUNTS[model]:
        raise HomeactError(
            f"{source_name}: distortion_model {model} requires "
            f"{' or '.join(map(str, COEFFICIENT_COUNTS[model]))} coefficients, "
            f"not {len(coefficients)}. Correct distortion_model, or calibrate the camera again."
        )
    return replace(intrinsics, distortion=coefficients, model=model)
