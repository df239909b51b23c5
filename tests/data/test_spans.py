import numpy as np

from homeact.data.spans import clamp_span


def test_clamp_span_resolves_missing_and_out_of_range_bounds():
    spans = [(np.nan, np.nan), (1, 2), (3, 9), (7, 9)]
    expected = [(0, 5), (1, 2), (3, 5), (5, 5)]
    actual = [clamp_span(start, end, 5.0) for start, end in spans]
    assert actual == expected
    assert {type(bound) for span in actual for bound in span} == {float}
    np.testing.assert_equal(np.transpose(clamp_span(*np.transpose(spans), 5.0)), expected)
