import pytest

import homeact
from homeact.models.zero_shot import convert_to_gerund


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("brush hair", "brushing hair"),
        ("sit", "sitting"),
        ("wave", "waving"),
        ("lie on bed", "lying on bed"),
        ("throw", "throwing"),
        ("sing", "singing"),
        ("using laptop", "using laptop"),
        ("睡觉", "睡觉"),
    ],
)
def test_convert_to_gerund_inflects_leading_verb(name, expected):
    assert convert_to_gerund(name) == expected


def test_zero_shot_predictions_are_accurate_and_usable_as_labels(real_data, tmp_path):
    for label in ("sleeping", "working"):
        (tmp_path / "images" / label).mkdir(parents=True)
        for image_path in sorted((real_data / "stills" / label).iterdir())[:4]:
            (tmp_path / "images" / label / image_path.name).write_bytes(image_path.read_bytes())
    results = homeact.predict("images", actions=["sleeping", "using_laptop"], out="named")
    is_sleeping = results.clips["path"].str.startswith("sleeping")
    assert (is_sleeping == (results.clips["predicted"] == "sleeping")).mean() > 0.9
    assert set(results.segments.query("action == 'using_laptop'")["area"]) == {"study room"}
    named = results.segments.query("action != 'unknown'")
    assert (named["path"].str.startswith("sleeping") == (named["action"] == "sleeping")).all()
    run = homeact.train("named/spans.csv", explain=False)
    assert list(run.metrics["classes"]) == ["sleeping", "using_laptop"]
