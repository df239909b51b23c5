"""Incremental concatenation of a long video's per-frame recordings."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from homeact.structures.recording import SINGLE_STREAMS, Recording, get_arrays


class RecordingBuffer:
    """Equivalent to `concatenate_recordings`, but arrays grow in place and no part is retained."""

    def __init__(self) -> None:
        self._buffers: dict[tuple[str, str], bytearray] = defaultdict(bytearray)
        self._last_streams: dict[str, Any] = {}
        self._last_part = Recording(0.0)

    def append(self, part: Recording) -> None:
        """Copy the rows of `part`, whose timestamps follow those already in the buffer."""
        self._last_part = part
        streams = {name: getattr(part, name) for name in SINGLE_STREAMS} | dict(part.appearance)
        for name, stream in streams.items():
            if stream is not None:
                self._last_streams[name] = stream
                for field, array in get_arrays(stream).items():
                    self._buffers[name, field] += array.tobytes()

    def get_recording(self) -> Recording:
        """Return a zero-copy view. The buffer cannot grow while the view is referenced."""
        names = self._last_streams.keys()
        appearance = {name: self._get_stream(name) for name in sorted(names - SINGLE_STREAMS)}
        streams = {name: self._get_stream(name) for name in names & SINGLE_STREAMS}
        return replace(self._last_part, appearance=appearance, **streams)

    def _get_stream(self, name: str) -> Any:
        arrays = {}
        for field, template in get_arrays(self._last_streams[name]).items():
            values = np.frombuffer(self._buffers[name, field], template.dtype)
            arrays[field] = values.reshape(-1, *template.shape[1:])
        return replace(self._last_streams[name], **arrays)
