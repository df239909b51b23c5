"""Image embeddings of frames and person crops, and SigLIP text embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from homeact.errors import HomeactError
from homeact.perception.engines.imports import load_pretrained
from homeact.perception.engines.openvino import InferenceEngine
from homeact.structures import boxes
from homeact.structures.recording import People

ENCODER_INPUT_SIDE = 224
CROP_PADDING = 0.15
MAX_CROPS = 3
MIN_RELATIVE_CROP_SIZE = 0.5  # A fraction of the largest person's box diagonal.
TEXT_ENCODERS = ("siglip2", "siglip")
TEXT_TOKEN_COUNT = 64  # SigLIP was trained on lowercase text padded to this length.
TEXT_BATCH_SIZE = 32


@dataclass(frozen=True)
class ImageEncoder:
    """Computes L2-normalized image embeddings on `engine`."""

    engine: InferenceEngine

    def embed_images(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """Return (images, dimensions) unit vectors for (height, width, 3) uint8 RGB `images`."""
        inputs = [resize_square(image, ENCODER_INPUT_SIDE) for image in images]
        return _normalize_rows(np.stack([vector for [vector] in self.engine.infer_batch(inputs)]))


def select_largest_people(people: People) -> dict[int, np.ndarray]:
    """Return the (4,) boxes of those `people` of one frame that are encoded, by track ID."""
    sizes = boxes.compute_diagonal(people.boxes)
    largest = np.argsort(-sizes, kind="stable")[:MAX_CROPS]
    rows = [row for row in largest if sizes[row] >= MIN_RELATIVE_CROP_SIZE * sizes[largest[0]]]
    return {int(people.person[row]): people.boxes[row] for row in rows}


def embed_texts(encoder_name: str, texts: Sequence[str]) -> np.ndarray:
    """Return (texts, dimensions) unit vectors of `texts` in the image space of `encoder_name`."""
    if encoder_name not in TEXT_ENCODERS:
        raise HomeactError(f"{encoder_name} has no text encoder. Use {' or '.join(TEXT_ENCODERS)}.")
    tokenizer = load_pretrained("AutoTokenizer", encoder_name)
    model = load_pretrained("SiglipTextModel", encoder_name).requires_grad_(False)
    tokens = tokenizer(
        [text.lower() for text in texts],
        padding="max_length",
        max_length=TEXT_TOKEN_COUNT,
        truncation=True,
        return_tensors="pt",
    )
    batches = tokens["input_ids"].split(TEXT_BATCH_SIZE)
    embeddings = [model(input_ids=batch).pooler_output.numpy() for batch in batches]
    return _normalize_rows(np.concatenate(embeddings))


def resize_square(rgb: np.ndarray, side: int) -> np.ndarray:
    """Resize `rgb` to (`side`, `side`, 3) without keeping its aspect ratio, as SigLIP expects."""
    is_downscaling = rgb.shape[0] * rgb.shape[1] > side * side
    interpolation = cv2.INTER_AREA if is_downscaling else cv2.INTER_CUBIC
    return cv2.resize(rgb, (side, side), interpolation=interpolation)


def crop_person(rgb: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Crop the (4,) `box` of `rgb`, padded and widened toward a square for handled objects."""
    center, half_size = boxes.compute_center(box), (0.5 + CROP_PADDING) * (box[2:] - box[:2])
    half_size = np.maximum(half_size, max(0.75 * half_size.max(), 2))
    corners = boxes.clip_to_image(np.concatenate([center - half_size, center + half_size]), rgb)
    left, top, right, bottom = corners.round().astype(int).tolist()
    return rgb[top:bottom, left:right]


def _normalize_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
