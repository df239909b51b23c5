from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import homeact
from homeact.data.dataset import Dataset
from homeact.data.simulated import simulate
from homeact.data.windowing import build_windowed_dataset
from homeact.structures.band_energy import BAND_CENTERS_HZ, compute_band_power
from homeact.structures.recording import People, Recording
from homeact.structures.skeleton import load_skeleton
from homeact.structures.windows import WindowSettings

FREQUENCIES_HZ = (1, 3, 5)  # all three alias to 1 Hz when sampled at 4 Hz


def make_oscillation(frequency_hz, times, rng):
    wave = np.sin(2 * np.pi * (frequency_hz * times + rng.random()))
    return rng.uniform(0.5, 2) * wave + rng.normal(0, 0.1, len(times))


def make_sensor_table(frequency_hz, rng):
    times = np.arange(400) / 50
    x, y = (make_oscillation(frequency_hz, times, rng) for _ in range(2))
    return pd.DataFrame({"time": times, "ax": x, "ay": y, "az": rng.normal(9.8, 0.1, len(times))})


def train_sensor_model(out, **settings):
    rng = np.random.default_rng(0)
    for frequency_hz in FREQUENCIES_HZ:
        (directory := Path("sensors", f"{frequency_hz}hz")).mkdir(parents=True)
        for index in range(6):
            make_sensor_table(frequency_hz, rng).to_csv(directory / f"{index}.csv", index=False)
    return homeact.train({"name": "table", "root": "sensors"}, out, explain=False, **settings)


def make_waving_dataset():
    rng, times, skeleton = np.random.default_rng(0), np.arange(180) / 30, load_skeleton("coco17")
    rest_pose, recordings, labels = rng.uniform(0, 100, (17, 3)) * [1, 1, np.nan], {}, []
    for index, frequency_hz in enumerate(FREQUENCIES_HZ * 10):
        keypoints = rest_pose + rng.normal(0, 0.3, (len(times), 17, 3))
        keypoints[:, 9, 0] += 10 * make_oscillation(frequency_hz, times, rng)
        recordings[str(index)] = Recording(6.0, people=People.single(skeleton, times, keypoints))
        labels.append(f"{frequency_hz}hz")
    items = pd.DataFrame({"path": list(recordings), "label": labels})
    return Dataset("waving", items.assign(start=np.nan, end=np.nan), recordings, simulated=True)


@pytest.mark.parametrize("rate_hz", [50, 1000])
@pytest.mark.parametrize("band", [3, 6, 8])
def test_band_power_peaks_at_the_frequency_and_sums_to_the_variance(rate_hz, band):
    rng = np.random.default_rng(0)
    times = (np.arange(6 * rate_hz) + rng.uniform(-0.2, 0.2, 6 * rate_hz)) / rate_hz
    values = 7 + 2 * np.sin(2 * np.pi * BAND_CENTERS_HZ[band] * times)
    values[::37] = np.nan
    power, missing = compute_band_power(times, np.column_stack([values, np.nan * values]))
    assert power.argmax() == band
    assert power.sum() == pytest.approx(2**2 / 2, rel=0.15)  # interpolation damps the peaks
    assert np.isnan(missing).all()


def test_sensor_frequencies_are_distinguished_in_training_and_prediction():
    assert train_sensor_model("run").metrics["accuracy"] == 1
    Path("new").mkdir()
    rng = np.random.default_rng(1)
    for frequency_hz in FREQUENCIES_HZ:
        make_sensor_table(frequency_hz, rng).to_csv(f"new/{frequency_hz}.csv", index=False)
    assert homeact.predict("new", "run").clips["predicted"].tolist() == ["1hz", "3hz", "5hz"]


def test_keypoint_frequencies_are_distinguished():
    data = {"_target_": f"{__name__}.make_waving_dataset"}
    assert homeact.train(data, "run", explain=False).metrics["accuracy"] == 1


def test_video_recordings_get_no_band_energies():
    dataset = simulate(homes=1, clips_per_action=1, seconds=6.0)
    data = build_windowed_dataset(dataset, WindowSettings(6.0, 24, band_energies=True))
    assert not data.settings.band_energies
    assert data.windows.source.joint_bands is None
