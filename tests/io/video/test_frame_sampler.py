import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from homeact.io.video.frame_sampler import FrameSampler


@given(st.sampled_from([12.5, 15, 24, 29.97, 60]), st.sampled_from([0.5, 1, 3, 10]))
def test_sampling_rate_is_independent_of_frame_rate(fps, rate_hz):
    sampler = FrameSampler(rate_hz)
    assert sum(map(sampler.should_sample, np.arange(0, 19.99, 1 / fps))) == 20 * rate_hz


def test_warmup_samples_first_second_three_times():
    sampler = FrameSampler(0.5, warmup=True)
    assert list(filter(sampler.should_sample, np.arange(41) / 10)) == [0, 0.5, 1, 2, 4]
