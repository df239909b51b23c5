from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeact.errors import HomeactError
from homeact.io.video.reader import read_frames
from homeact.perception.extraction import extract_recordings
from homeact.runtime.bundle import load_bundle
from homeact.runtime.offline import predict_probabilities, predict_segments
from homeact.runtime.stream import Stream
from homeact.structures.recording import slice_recording
from tests.perception.fakes import FakeModels, make_frame, make_walking_frames, write_clip
from tests.runtime import factories
from tests.runtime.factories import (
    ACTIONS,
    assert_same_segments,
    concatenate_clips,
    make_clip,
    occlude_person,
)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return load_bundle(factories.get_small_run(tmp_path_factory))


def push_frames(stream, frames):
    updates = [update for seconds, rgb in frames if (update := stream.push(rgb, seconds))]
    return [segment for update in updates for segment in update.ended] + stream.finish()


def test_consecutive_actions_get_their_times_and_areas(bundle):
    segments = predict_segments(bundle, concatenate_clips(*ACTIONS))
    known = [segment for segment in segments if segment.action != "unknown"]
    assert [segment.action for segment in known] == ACTIONS
    assert known[0].area == "bedroom"
    bounds = [(segment.start, segment.end) for segment in known]
    np.testing.assert_allclose(bounds, [(0, 12), (12, 24), (24, 36)], atol=1.6)


@settings(max_examples=4)
@given(st.sets(st.integers(1, 239), max_size=12))
@pytest.mark.parametrize("fixed_cuts", [(), range(1, 240, 3)])
def test_segments_are_independent_of_chunking(bundle, fixed_cuts, cuts):
    recording = occlude_person(concatenate_clips("working_out", "lying_on_bed"), 5, 8)
    stream, segments = Stream(bundle), []
    for start, end in pairwise([0, *sorted({*cuts, *fixed_cuts}), 240]):
        segments += stream.push_recording(
            slice_recording(recording, start / 10 - 0.01, end / 10 - 0.05)
        ).ended
    assert_same_segments(segments + stream.finish(), predict_segments(bundle, recording))


@pytest.mark.parametrize("frame_count", [1, 12, 131])
def test_pushed_frames_match_offline_segments(bundle, frame_count, monkeypatch, tmp_path):
    FakeModels(monkeypatch)
    video = write_clip(
        tmp_path / "walk.mp4",
        (make_walking_frames(70) + make_walking_frames(70)[::-1])[:frame_count],
    )
    recording = extract_recordings([video], bundle.perception, tmp_path / "cache")[video]
    (segment,) = predict_segments(bundle, recording)
    stream = Stream(bundle)
    assert segment.end <= recording.seconds
    for _ in range(2):  # a finished stream accepts the next source
        assert_same_segments(push_frames(stream, read_frames(video)), [segment])


def test_segments_are_independent_of_time_offset(bundle):
    recording = concatenate_clips("working_out", "lying_on_bed")
    shifted = predict_segments(bundle, factories.shift_time(recording, 1_750_000_000))
    expected = predict_segments(bundle, recording)
    assert [segment.action for segment in shifted] == [segment.action for segment in expected]
    ends = [segment.end - 1_750_000_000 for segment in shifted]
    assert ends == pytest.approx([segment.end for segment in expected], abs=0.51)


def test_only_long_occlusion_splits_a_segment(bundle):
    (segment,) = predict_segments(bundle, occlude_person(make_clip("working_out"), 5, 6.8))
    assert segment.action == "working_out"
    assert (segment.start, segment.end) == pytest.approx((0, 12), abs=0.25)
    segments = predict_segments(bundle, occlude_person(make_clip("working_out"), 4, 8))
    np.testing.assert_allclose(
        [(segment.start, segment.end) for segment in segments], [(0, 4), (8, 12)], atol=0.25
    )


def test_absent_or_brief_track_has_no_prediction(bundle):
    empty = occlude_person(make_clip("using_laptop"), 0, 12)
    brief = occlude_person(occlude_person(make_clip("using_laptop"), 0, 5), 5.4, 12)
    assert predict_segments(bundle, empty) == predict_segments(bundle, brief) == []
    assert np.isnan(predict_probabilities(bundle, [empty, brief])).all()


def test_each_track_has_its_own_segments(bundle):
    recording = factories.merge_people(make_clip("lying_on_bed"), make_clip("working_out"))
    segments = [(segment.person, segment.action) for segment in predict_segments(bundle, recording)]
    assert segments == [(0, "lying_on_bed"), (1, "working_out")]


def test_out_of_distribution_pose_is_unknown(bundle):
    recording = replace(make_clip("drinking"), objects=None)
    shuffled = np.random.default_rng(0).permutation(recording.people.keypoints, axis=1)
    recording = replace(recording, people=replace(recording.people, keypoints=shuffled))
    assert [segment.action for segment in predict_segments(bundle, recording)] == ["unknown"]


def test_first_action_is_within_one_second_and_history_is_bounded(bundle):
    recording, stream = make_clip("lying_on_bed"), Stream(bundle)
    updates = [
        stream.push_recording(slice_recording(recording, timestamp, timestamp))
        for timestamp in recording.people.sampled
    ]
    assert updates[0].activities[0].action is None
    assert updates[8].activities[0].action is not None
    assert updates[-1].activities[0].action == "lying_on_bed"
    assert np.ptp(stream._planner.history.people.sampled) <= bundle.manifest.stream_seconds + 1


@pytest.mark.parametrize("seconds", [0.5, float("nan")])
def test_non_increasing_timestamp_raises(bundle, seconds, monkeypatch):
    FakeModels(monkeypatch)
    stream = Stream(bundle)
    stream.push(make_frame(20), 1.0)
    with pytest.raises(HomeactError, match="greater than the previous timestamp"):
        stream.push(make_frame(20), seconds)


def test_model_without_image_support_rejects_frames(bundle):
    other = replace(bundle, manifest=replace(bundle.manifest, skeleton=None))
    with pytest.raises(HomeactError, match="cannot be extracted from images"):
        Stream(other).push(make_frame(20), 0.0)
