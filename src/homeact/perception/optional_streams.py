"""Embeddings and thumbnails, which can be added to cached tracks in a second pass."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from homeact.io.video.frame_sampler import FrameSampler
from homeact.perception.encoders import (
    ENCODER_INPUT_SIDE,
    ImageEncoder,
    crop_person,
    resize_square,
    select_largest_people,
)
from homeact.perception.scene_change import compute_cell_means, compute_changed_fraction
from homeact.perception.settings import PerceptionSettings
from homeact.structures.recording import SCENE, Appearance, People, Recording, Thumbnails

MIN_CROP_CHANGE = 0.02  # A hand that moves to the face changes a larger fraction of the crop.
MIN_CROP_INTERVAL_PERIODS = 0.5
MAX_CROP_AGE_SECONDS = 30.0


@dataclass(frozen=True)
class EncodedCrop:
    """The last crop of a track that was encoded.

    Attributes:
        timestamp: Its time in seconds.
        box: (4,) the person's box in pixels.
        cells: Its `compute_cell_means`.
    """

    timestamp: float
    box: np.ndarray
    cells: np.ndarray


class OptionalStreamExtractor:
    """Queues the images of one or more frames, and encodes them in one batch.

    Args:
        settings: The rate, the regions and the thumbnail size.
        encoders: The image encoders by stream name.
    """

    def __init__(self, settings: PerceptionSettings, encoders: Mapping[str, ImageEncoder]) -> None:
        self._settings, self._encoders = settings, encoders
        self._is_person_only = settings.encoder_regions == "person"
        self._sampler = FrameSampler(settings.encoder_hz, warmup=not self._is_person_only)
        self._crops: dict[int, EncodedCrop] = {}
        self._last_vectors: dict[int, dict[str, np.ndarray]] = {}
        # Timestamp, track ID and encoder input. A row without an input repeats the last vector.
        self._rows: list[tuple[float, int, np.ndarray | None]] = []
        self._thumbnails: dict[float, np.ndarray] = {}

    @property
    def pending_image_count(self) -> int:
        """The number of images that `flush_streams` would return or encode."""
        return sum(image is not None for _, _, image in self._rows) or len(self._thumbnails)

    def add_frame(self, rgb: np.ndarray, timestamp: float, people: People) -> None:
        """Queue the images of a frame, if it is sampled.

        Args:
            rgb: The (height, width, 3) uint8 frame.
            timestamp: Its time in seconds.
            people: The people in this frame.
        """
        is_first_frame = not self._sampler.has_started
        is_sampled = self._sampler.should_sample(timestamp)
        if is_sampled and (side := self._settings.thumbnail_size):
            self._thumbnails[timestamp] = resize_square(rgb, side)
        if not self._encoders:
            return
        person_boxes = select_largest_people(people)
        if (is_first_frame and not person_boxes) or (is_sampled and not self._is_person_only):
            self._queue_row(timestamp, SCENE, rgb)
        for track_id, box in person_boxes.items():
            if self._is_person_only and (is_sampled or track_id not in self._crops):
                self._queue_changed_crop(rgb, timestamp, track_id, box)
            elif is_sampled:
                self._queue_row(timestamp, track_id, crop_person(rgb, box))
        if is_sampled:
            self._crops = {
                track_id: crop
                for track_id, crop in self._crops.items()
                if timestamp - crop.timestamp <= MAX_CROP_AGE_SECONDS or track_id in person_boxes
            }

    def flush_streams(self) -> Recording:
        """Encode the queued images, and return the streams of the frames since the last call."""
        recording = Recording(0.0, appearance=self._encode_rows() if self._rows else {})
        if self._thumbnails:
            times, pixels = zip(*self._thumbnails.items(), strict=True)
            recording = replace(recording, thumbnails=Thumbnails(np.array(times), np.array(pixels)))
        self._rows, self._thumbnails = [], {}
        return recording

    def get_state(self) -> dict[str, Any]:
        """Return the input of `load_state`. The queue must have been flushed."""
        return {
            "sampler": self._sampler,
            "crops": [*self._crops.items()],
            "last_vectors": [*self._last_vectors.items()],
        }

    def load_state(self, state: dict[str, Any]) -> None:
        """Resume from a `state` that `get_state` returned."""
        self._sampler = state["sampler"]
        self._crops, self._last_vectors = dict(state["crops"]), dict(state["last_vectors"])

    def _queue_changed_crop(
        self, rgb: np.ndarray, timestamp: float, track_id: int, box: np.ndarray
    ) -> None:
        if previous := self._crops.get(track_id):
            age_seconds = timestamp - previous.timestamp
            # The earlier box is compared, because the box of a still person jitters.
            cells = compute_cell_means(crop_person(rgb, previous.box))
            if age_seconds * self._settings.encoder_hz < MIN_CROP_INTERVAL_PERIODS or (
                age_seconds < MAX_CROP_AGE_SECONDS
                and compute_changed_fraction(cells, previous.cells) < MIN_CROP_CHANGE
            ):
                self._rows.append((timestamp, track_id, None))
                return
        image = crop_person(rgb, box)
        self._crops[track_id] = EncodedCrop(timestamp, box, compute_cell_means(image))
        self._queue_row(timestamp, track_id, image)

    def _queue_row(self, timestamp: float, track_id: int, image: np.ndarray) -> None:
        self._rows.append((timestamp, track_id, resize_square(image, ENCODER_INPUT_SIDE)))

    def _encode_rows(self) -> dict[str, Appearance]:
        images = [image for _, _, image in self._rows if image is not None]
        batches = {
            name: iter(encoder.embed_images(images).astype(np.float16) if images else ())
            for name, encoder in self._encoders.items()
        }
        vectors = []
        for _, track_id, image in self._rows:
            if image is not None:
                self._last_vectors[track_id] = {name: next(batches[name]) for name in batches}
            vectors.append(self._last_vectors[track_id])
        self._last_vectors = {key: self._last_vectors[key] for key in self._crops}
        times, track_ids, _ = zip(*self._rows, strict=True)
        return {
            name: Appearance(
                np.array(times, float),
                np.array(track_ids, np.int32),
                np.array([row[name] for row in vectors]),
            )
            for name in batches
        }
