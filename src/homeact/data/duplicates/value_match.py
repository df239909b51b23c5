"""Finds keypoint and sensor recordings that contain identical rows, by hashing shingles."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from homeact.structures.recording import Recording

SHINGLE_ROWS = 8


def find_shared_values(
    recordings: Sequence[Recording], min_fraction: float
) -> Iterator[tuple[int, int]]:
    """Yield (longer, shorter) indices of recordings that share a sequence of rows.

    Args:
        recordings: Keypoint or sensor recordings.
        min_fraction: The fraction of the shorter one's shingles that must occur in the longer.
    """
    if not recordings:
        return
    hashes = [_hash_shingles(recording) for recording in recordings]
    shingle_counts = np.array([len(recording_hashes) for recording_hashes in hashes])
    recording_indices = np.arange(len(recordings)).repeat(shingle_counts)
    table = pd.DataFrame({"hash": np.concatenate(hashes), "recording": recording_indices})
    table = table[table["hash"].duplicated(keep=False)]
    table = table.iloc[np.argsort(-shingle_counts[table["recording"]], kind="stable")]
    table["longest"] = table.groupby("hash")["recording"].transform("first")
    for (index, longest_index), count in table.value_counts(["recording", "longest"]).items():
        if index != longest_index and count >= min_fraction * shingle_counts[index]:
            yield longest_index, index


def hash_rows(values: np.ndarray) -> np.ndarray:
    """Return (rows,) uint64 hashes of the float32 bit patterns of (rows, columns) `values`."""
    bits = np.asarray(values, np.float32).view(np.uint32)
    return pd.util.hash_array(np.einsum("ij,j->i", bits, _make_multipliers(bits.shape[1])))


def _hash_shingles(recording: Recording) -> np.ndarray:
    """Hash each run of SHINGLE_ROWS distinct rows, or the whole recording if it has no such run."""
    if recording.people is not None:
        values = recording.people.keypoints
    else:
        values = recording.channels.values if recording.channels else np.empty(0)
    if not values.size:
        return np.empty(0, np.uint64)
    row_hashes = hash_rows(values.reshape(len(values), -1))
    if len(row_hashes) >= SHINGLE_ROWS:
        shingles = np.lib.stride_tricks.sliding_window_view(row_hashes, SHINGLE_ROWS)
        has_distinct_rows = np.diff(np.sort(shingles), axis=1).all(axis=1)
        if has_distinct_rows.any():
            return pd.unique(shingles[has_distinct_rows] @ _make_multipliers(SHINGLE_ROWS))
    return row_hashes[None] @ _make_multipliers(len(row_hashes))


def _make_multipliers(count: int) -> np.ndarray:
    return pd.util.hash_array(np.arange(count)) | np.uint64(1)
