"""Disables the telemetry of third-party libraries. Importing `homeact` applies it."""

import os
import sys

TELEMETRY_ENVIRONMENT = {
    # ONNX Runtime starts its native client on import, before `disable_telemetry_events` can run.
    "ORT_DISABLE_TELEMETRY": "1",
    "YOLO_OFFLINE": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # transformers otherwise asks the hub to convert a downloaded checkpoint.
    "DISABLE_SAFETENSORS_CONVERSION": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "DO_NOT_TRACK": "1",
}


def disable_telemetry() -> None:
    """Opt out in this process and, through the environment, in its subprocesses.

    Libraries read these settings on import, so this must run before any of them is imported.
    """
    os.environ.update(TELEMETRY_ENVIRONMENT)
    # OpenVINO has no opt-out variable, but uses a stub if its telemetry package fails to import.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
