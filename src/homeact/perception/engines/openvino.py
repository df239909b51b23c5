"""The OpenVINO inference engine.

It uses one inference stream per core, which has a higher throughput than one multithreaded stream.
"""

import hashlib
import io
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from homeact.cpu import get_cpu_count
from homeact.errors import HomeactError
from homeact.io.atomic import write_atomically
from homeact.io.checksum import compute_sha256
from homeact.perception.engines.imports import import_openvino
from homeact.perception.engines.weights import get_model_cache_directory

MAX_CACHED_WEIGHT_BYTES = 30_000_000  # A larger model imports no faster than it compiles.
DIGEST_BYTES = 32

_BINDINGS_LOCK = threading.Lock()
"""OpenVINO's Python bindings initialize C++ statics on first use, and release the GIL meanwhile.

A second thread would wait for the static while holding the GIL, which is a deadlock.
"""


@cache
def get_openvino_core() -> Any:
    """Return this process's `openvino.Core`."""
    return import_openvino().Core()


def has_bf16() -> bool:
    """Return whether the CPU supports bfloat16 inference."""
    return "BF16" in get_openvino_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class InferenceEngine(Protocol):
    """A thread-safe image model."""

    def infer_batch(self, images: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
        """Return the outputs, without a batch axis, for each of the uint8 RGB `images`.

        Each image is (height, width, 3). The calling thread's next call may overwrite the outputs.
        """


class OpenVinoModel:
    """An `InferenceEngine` that compiles its model on first use, once for each input shape.

    Args:
        path: The model's `.xml` file.
        precision: `fp32`, or any other value for bf16 where the CPU supports it.
    """

    def __init__(self, path: Path, precision: str) -> None:
        self.path = path
        self._options = {
            "NUM_STREAMS": str(get_cpu_count()),
            "INFERENCE_NUM_THREADS": get_cpu_count(),
            "ENABLE_CPU_PINNING": False,
            "ENABLE_HYPER_THREADING": True,
            # ARM defaults to fp16, for whose range these models have not been validated.
            "INFERENCE_PRECISION_HINT": "bf16" if precision != "fp32" and has_bf16() else "f32",
        }
        self._core = get_openvino_core()
        self._compiled_models: dict[tuple[int, ...], Any] = {}
        self._thread_local = threading.local()

    def infer_batch(self, images: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
        """Run `images` concurrently, and return views of each one's output tensors."""
        requests = [
            self._get_infer_request(image.shape, index) for index, image in enumerate(images)
        ]
        for (request, input_view, _), image in zip(requests, images, strict=True):
            input_view[:] = image
            request.start_async()
        for request, _, _ in requests:
            request.wait()
        return [output_views for _, _, output_views in requests]

    def _get_infer_request(
        self, shape: tuple[int, ...], batch_index: int
    ) -> tuple[Any, np.ndarray, list[np.ndarray]]:
        """Return a thread-local request, with views of its input and output tensors."""
        requests = vars(self._thread_local)
        if (key := f"{shape}{batch_index}") not in requests:
            with _BINDINGS_LOCK:
                is_first_use = shape not in self._compiled_models
                if is_first_use:
                    self._compiled_models[shape] = self._load_compiled_model(shape)
                request = self._compiled_models[shape].create_infer_request()
                input_view = request.get_input_tensor().data[0]
                if is_first_use:
                    request.start_async()
                    request.wait()
                output_views = [tensor.data[0] for tensor in request.output_tensors]
                requests[key] = request, input_view, output_views
        return requests[key]

    def _load_compiled_model(self, shape: tuple[int, ...]) -> Any:
        """Compilation dominates start-up time, so its result is cached with a checksum."""
        weights_path = self.path.with_suffix(".bin")
        if weights_path.is_file() and weights_path.stat().st_size > MAX_CACHED_WEIGHT_BYTES:
            return self._compile_model(shape)
        cpu_properties = [
            self._core.get_property("CPU", name)
            for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
        ]
        key = [
            compute_sha256(self.path),
            compute_sha256(weights_path),
            shape,
            self._options,
            cpu_properties,
            import_openvino().__version__,
        ]
        filename = hashlib.sha256(repr(key).encode()).hexdigest()[:32]
        cache_path = get_model_cache_directory() / "compiled" / filename
        with suppress(OSError, RuntimeError):
            content = cache_path.read_bytes()
            digest, blob = content[:DIGEST_BYTES], content[DIGEST_BYTES:]
            if hashlib.sha256(blob).digest() == digest:
                return self._core.import_model(io.BytesIO(blob), "CPU", self._options)
        compiled_model = self._compile_model(shape)
        blob = compiled_model.export_model().getvalue()
        with suppress(HomeactError, OSError), write_atomically(cache_path) as temporary_path:
            temporary_path.write_bytes(hashlib.sha256(blob).digest() + blob)
        return compiled_model

    def _compile_model(self, shape: tuple[int, ...]) -> Any:
        try:
            model = self._core.read_model(self.path)
        except RuntimeError as error:
            raise HomeactError(
                f"{self.path} is corrupt. Delete or replace its directory."
            ) from error
        if model.is_dynamic():
            model.reshape([1, *shape])
        return self._core.compile_model(model, "CPU", self._options)
