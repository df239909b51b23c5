"""SigLIP 2 text embeddings, cached on disk because a few hundred take a minute to compute."""

import logging
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from homeact.errors import HomeactError
from homeact.io.atomic import write_atomically
from homeact.models.zero_shot import ENCODER
from homeact.perception.encoders import embed_texts
from homeact.perception.engines.model_cache import get_model_fingerprint
from homeact.perception.engines.weights import get_model_cache_directory
from homeact.resume.keys import compute_digest

logger = logging.getLogger(__name__)


def load_text_embeddings(texts: Sequence[str]) -> np.ndarray:
    """Return `(len(texts), size)` unit vectors of `texts`, from the model cache if it has them."""
    digest = compute_digest([get_model_fingerprint(ENCODER), list(texts)])
    path = get_model_cache_directory() / "text" / f"{digest}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path)
    logger.info("Embedding %d text prompts (first use only).", len(texts))
    embeddings = embed_texts(ENCODER, texts).astype(np.float32)
    try:
        with write_atomically(path) as temporary_path:
            np.save(temporary_path, embeddings)
    except HomeactError as error:
        logger.warning("%s Set HOMEACT_MODEL_CACHE to a writable directory.", error)
    return embeddings
