from collections import Counter
from pathlib import Path

from homeact.mapping.checkpoint import MappingCheckpoint, load_checkpoint, save_checkpoint
from homeact.mapping.mapper import Outcome
from homeact.mapping.sources.frames import DroppedFrameCounter, DropReason
from tests.mapping.factories import make_observation


def test_checkpoint_round_trips_only_for_its_resume_key():
    path, dropped_frames = Path("unfinished.json"), DroppedFrameCounter()
    for reason in DropReason:
        dropped_frames.count_frame(reason, reason.name)
    observations = [make_observation(1, 2, access_x=3, access_y=4)]
    checkpoint = MappingCheckpoint(4.5, 9, observations, Counter(list(Outcome)), dropped_frames)
    save_checkpoint(path, "key", checkpoint)
    assert load_checkpoint(path, "key") == checkpoint
    assert load_checkpoint(path, "other key") == MappingCheckpoint()
