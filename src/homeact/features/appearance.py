"""Features from an image encoder's embeddings of the scene and of the person crop."""

from homeact.features.arrays import (
    Array,
    compute_norm,
    compute_signed_sqrt,
    flatten_from,
    get_namespace,
)
from homeact.features.missing_values import fill_nan
from homeact.features.temporal_pooling import pool_mean
from homeact.structures.windows import Windows


def compute_appearance_features(windows: Windows, image_model: str) -> Array:
    """Concatenate the L2-normalized scene and person embeddings.

    Args:
        windows: Batch with appearance embeddings. The scene replaces an undetected person.
        image_model: Key in `windows.appearance`.

    Returns:
        Array `(n, APPEARANCE_STEPS, 2 * embedding_size)`.
    """
    xp = get_namespace(windows.appearance[image_model])
    embeddings = xp.astype(windows.appearance[image_model], xp.float32)
    embeddings = fill_nan(embeddings, embeddings[:, :, :1])
    return flatten_from(embeddings / (compute_norm(embeddings)[..., None] + 1e-6), axis=2)


def pool_scene_embedding(sequence: Array) -> Array:
    """Average the scene half of `sequence` `(n, steps, 2 * size)` over time, to `(n, size)`."""
    return pool_mean(sequence[:, :, : sequence.shape[2] // 2])


def pool_person_embedding(sequence: Array) -> Array:
    """Average the person half of `sequence` `(n, steps, 2 * size)` over time, to `(n, size)`."""
    return pool_mean(sequence[:, :, sequence.shape[2] // 2 :])


def compute_embedding_change(sequence: Array) -> Array:
    """Return the last step of `sequence` `(n, steps, size)` minus the first, as `(n, size)`."""
    return sequence[:, -1] - sequence[:, 0]


def pool_embedding_maximum(sequence: Array) -> Array:
    """Return the compressed temporal maximum of `sequence` `(n, steps, size)`, as `(n, size)`."""
    xp = get_namespace(sequence)
    # Adding the mean's NaN is needed because ONNX's ReduceMax does not propagate it.
    return compute_signed_sqrt(xp.max(sequence, axis=1) + 0 * pool_mean(sequence))


def pool_embedding_std(sequence: Array) -> Array:
    """Return the temporal standard deviation of the compressed `sequence` `(n, steps, size)`."""
    compressed = compute_signed_sqrt(sequence)
    # Relative to the first step, a still image gives exactly 0.
    offsets = compressed - compressed[:, :1]
    centered = offsets - pool_mean(offsets)[:, None]
    return get_namespace(sequence).sqrt(pool_mean(centered * centered))
