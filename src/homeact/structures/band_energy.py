"""Power by frequency band, computed before resampling so that fast movement is not aliased.

The bands are part of the stored formats: a model's inputs depend on them.
"""

import numpy as np

from homeact.structures.recording import Recording, slice_by_time

BAND_CENTERS_HZ = 0.35 * 2 ** (np.arange(18) / 2)
MIN_SAMPLE_COUNT = 4
MAX_GRID_POINTS_PER_SAMPLE = 8


def compute_window_bands(
    recording: Recording, track_id: int, starts: np.ndarray, seconds: float
) -> dict[str, np.ndarray]:
    """Return `channel_bands` and `joint_bands`, as in `Windows`, for the streams that are present.

    Args:
        recording: The source of the windows.
        track_id: The track whose keypoints are used.
        starts: (n,) start times in seconds.
        seconds: The duration of each window.
    """
    channel_power, joint_power = [], []
    for start in starts:
        if recording.channels is not None:
            channels = slice_by_time(recording.channels, start, start + seconds)
            channel_power.append(compute_band_power(channels.times, channels.values))
        if recording.people is not None:
            people = slice_by_time(recording.people, start, start + seconds)
            is_track = people.person == track_id
            joint_count = len(people.skeleton.joints)
            coordinates = people.keypoints[is_track].reshape(-1, 3 * joint_count)
            power = compute_band_power(people.times[is_track], coordinates)
            x_power, y_power, z_power = power.reshape(joint_count, 3, -1).swapaxes(0, 1)
            joint_power.append(x_power + y_power + np.nan_to_num(z_power))
    powers = {"channel_bands": channel_power, "joint_bands": joint_power}
    return {name: np.sqrt(rows).astype(np.float32) for name, rows in powers.items() if rows}


def compute_band_power(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Compute the variance of signals in each half-octave band.

    Args:
        times: (samples,) timestamps in seconds. Irregular ones are resampled.
        values: (samples, columns) signals. Missing values are interpolated.

    Returns:
        (columns, bands) variances. NaN for a column with fewer than MIN_SAMPLE_COUNT values.
    """
    power = np.full((values.shape[1], len(BAND_CENTERS_HZ)), np.nan)
    is_finite = np.isfinite(values)
    columns = np.flatnonzero(is_finite.sum(axis=0) >= MIN_SAMPLE_COUNT)
    if not len(columns):
        return power
    duration = times[-1] - times[0]
    step = max(np.median(np.diff(times)), duration / (MAX_GRID_POINTS_PER_SAMPLE * len(times)))
    grid = np.linspace(times[0], times[-1], round(duration / step) + 1)
    signals = np.array(
        [
            np.interp(grid, times[is_finite[:, column]], values[is_finite[:, column], column])
            for column in columns
        ]
    )
    taper = np.hanning(len(grid) + 2)[1:-1]
    spectrum = np.fft.rfft((signals - signals.mean(axis=1, keepdims=True)) * taper)[:, 1:]
    frequencies = np.fft.rfftfreq(len(grid), duration / (len(grid) - 1))[1:]
    scale = 2 / (len(grid) * (taper**2).sum())
    power[columns] = scale * abs(spectrum) ** 2 @ _make_filter_bank(frequencies)
    return power


def _make_filter_bank(frequencies: np.ndarray) -> np.ndarray:
    """(frequencies, bands) triangular weights whose rows sum to 1. The outer bands are open."""
    bands = np.arange(len(BAND_CENTERS_HZ))
    positions = np.interp(np.log(frequencies), np.log(BAND_CENTERS_HZ), bands)
    return (1 - abs(positions[:, None] - bands)).clip(min=0)
