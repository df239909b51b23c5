import pytest

from homeact.errors import HomeactError
from homeact.perception.settings import PerceptionSettings


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, (10, 1, True, True)),
        ({"precision": "fp32"}, (10, 1, True, False)),
        ({"pose_hz": 0.5}, (0.5, 0.5, False, False)),
        ({"objects_hz": 10}, (10, 10, False, False)),
        ({"objects_hz": 10, "precision": "int8"}, (10, 10, False, True)),
        ({"name": "mediapipe"}, (10, 1, False, False)),
    ],
)
def test_auto_values_are_resolved(settings, expected):
    actual = PerceptionSettings(**settings)
    rates_hz = actual.frame_rate_hz, actual.object_rate_hz
    assert (*rates_hz, actual.is_adaptive, actual.has_int8_detector) == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pose_hz": 0}, "pose_hz must be auto or a number"),
        ({"pose_hz": "fast"}, "pose_hz must be auto or a number"),
        ({"max_people": 1.5}, "an integer"),
        ({"objects_hz": 20}, "exceeds perception.pose_hz"),
        ({"encoders": ["siglp2"]}, "Did you mean siglip2"),
        ({"device": "gpu0"}, "cpu, cuda"),
    ],
)
def test_invalid_setting_raises_with_its_name(settings, message):
    with pytest.raises(HomeactError, match=message):
        PerceptionSettings(**settings)
