import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from homeact.errors import HomeactError
from homeact.features.missing_values import forward_backward_fill
from homeact.features.raw_tensors import decode_windows, encode_windows
from homeact.features.registry import FORMS, STREAMS, compute_features
from tests.features.factories import make_random_windows

TRACEABLE_STREAMS = [name for name, stream in STREAMS.items() if not stream.uses_opencv]
INPUTS = [
    *(f"{name}/{form}" for name in TRACEABLE_STREAMS for form in ("vector", "statistics")),
    *(f"appearance.encoder/{form}" for form in ("vector", *FORMS)),
    "keypoints",
    "keypoints_mask",
]


def convert_to_torch(windows, device="cpu"):
    batch = {name: torch.tensor(x, device=device) for name, x in encode_windows(windows).items()}
    return decode_windows(batch, windows.skeleton)


def test_encoding_is_finite_and_lossless():
    windows = make_random_windows()
    tensors = encode_windows(windows)
    assert all(np.isfinite(values).all() for values in tensors.values())
    decoded = decode_windows(tensors | {"label": np.zeros(len(windows))}, windows.skeleton)
    assert decoded.arrays.keys() == windows.arrays.keys()
    for name, array in windows.arrays.items():
        np.testing.assert_array_equal(decoded.arrays[name], array)


@pytest.mark.parametrize(
    ("skeleton", "step_count"), [("mediapipe33", 24), ("kinect20", 7), ("coco17", 2)]
)
def test_torch_features_match_numpy(skeleton, step_count):
    windows = make_random_windows(skeleton, step_count)
    actual = compute_features(INPUTS, convert_to_torch(windows))
    for name, expected in compute_features(INPUTS, windows).items():
        assert actual[name].dtype == torch.float32
        np.testing.assert_allclose(actual[name], expected, rtol=1e-3, atol=2e-3, err_msg=name)


def test_features_stay_on_the_device_and_never_read_values():
    # A meta tensor has no values, and cannot be combined with a CPU tensor.
    features = compute_features(INPUTS, convert_to_torch(make_random_windows(), "meta"))
    assert {tensor.device.type for tensor in features.values()} == {"meta"}


@pytest.mark.parametrize("name", sorted(set(STREAMS) - set(TRACEABLE_STREAMS)))
def test_opencv_stream_on_tensors_raises(name):
    with pytest.raises(HomeactError, match=f"{name} is computed by OpenCV"):
        compute_features([f"{name}/vector"], convert_to_torch(make_random_windows()))


@given(is_missing=arrays(bool, st.tuples(st.integers(1, 40), st.just(3))))
def test_gap_filling_matches_pandas(is_missing):
    values = np.where(is_missing, np.nan, np.arange(is_missing.size).reshape(is_missing.shape))
    expected = pd.DataFrame(values).ffill().bfill()
    np.testing.assert_array_equal(forward_backward_fill(values[None])[0], expected)
    np.testing.assert_array_equal(forward_backward_fill(torch.tensor(values[None]))[0], expected)
