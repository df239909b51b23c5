"""A bag-of-words text encoder, and image embeddings that match given phrases."""

import re
import zlib

import numpy as np

from homeact.models.zero_shot_detector import PROMPT_TEMPLATE
from homeact.runtime.open_set import l2_normalize

EMBEDDING_SIZE = 256
SYNONYMS = {"hoovering": "vacuuming the floor"}
IGNORED_WORDS = set(re.findall(r"\w+", PROMPT_TEMPLATE)) | {"the", "on"}


def embed_words(text):
    for word, replacement in SYNONYMS.items():
        text = text.replace(word, replacement)
    seeds = [zlib.crc32(word.encode()) for word in set(re.findall(r"\w+", text)) - IGNORED_WORDS]
    vectors = [np.random.default_rng(seed).normal(size=EMBEDDING_SIZE) for seed in sorted(seeds)]
    vector = np.sum(vectors or [np.ones(EMBEDDING_SIZE)], axis=0)
    vector[-1] = 0
    return l2_normalize(vector).astype(np.float32)


def embed_fake_texts(texts):
    return np.stack([embed_words(text) for text in texts])


def embed_fake_image(*phrases):
    """Return a unit vector with a similarity of about 0.1 to each phrase, as real images have."""
    vector = 0.1 * sum(embed_words(phrase) for phrase in phrases)
    vector[-1] = 1  # the modality gap: no text has a component on this axis
    return l2_normalize(vector)
