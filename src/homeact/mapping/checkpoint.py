"""Reader and writer of unfinished.json, from which an interrupted mapping run resumes."""

import json
import logging
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from homeact.io.atomic import write_json
from homeact.mapping.evidence_file import deserialize_observation, serialize_observation
from homeact.mapping.geometry.camera import Viewpoint
from homeact.mapping.mapper import Outcome
from homeact.mapping.observations import Observation
from homeact.mapping.sources.frames import DroppedFrameCounter, DropReason

logger = logging.getLogger(__name__)

CHECKPOINT_FILE = "unfinished.json"
FORMAT_VERSION = 2


@dataclass(frozen=True)
class MappingCheckpoint:
    """The progress of a run through one source.

    Attributes:
        timestamp: Seconds from the start of the source to the last mapped frame.
        frame_count: The number of mapped frames.
        observations: The observations up to `timestamp`.
        outcome_counts: The number of person observations per outcome.
        dropped_frames: The frames dropped before `timestamp`.
        viewpoints: The camera's viewpoints up to `timestamp`.
    """

    timestamp: float = 0.0
    frame_count: int = 0
    observations: list[Observation] = field(default_factory=list)
    outcome_counts: Counter[Outcome] = field(default_factory=Counter)
    dropped_frames: DroppedFrameCounter = field(default_factory=DroppedFrameCounter)
    viewpoints: list[Viewpoint] = field(default_factory=list)


def save_checkpoint(path: Path, resume_key: str, checkpoint: MappingCheckpoint) -> None:
    """Write `checkpoint` to `path` atomically, for the job that `resume_key` identifies."""
    dropped_frames = checkpoint.dropped_frames
    state = {
        "version": FORMAT_VERSION,
        "job": resume_key,
        "timestamp": checkpoint.timestamp,
        "frame_count": checkpoint.frame_count,
        "observations": list(map(serialize_observation, checkpoint.observations)),
        "viewpoints": checkpoint.viewpoints,
        "outcomes": {outcome.value: count for outcome, count in checkpoint.outcome_counts.items()},
        "dropped_frames": [
            [reason.value, count, dropped_frames.examples[reason]]
            for reason, count in dropped_frames.counts.items()
        ],
    }
    write_json(path, state, private=True)


def load_checkpoint(path: Path, resume_key: str) -> MappingCheckpoint:
    """Read `path`. The result is empty if the file is absent, corrupt or not for `resume_key`."""
    with suppress(OSError, KeyError, TypeError, ValueError):
        state = json.loads(path.read_bytes())
        if (state["version"], state["job"]) == (FORMAT_VERSION, resume_key):
            dropped_rows = state["dropped_frames"]
            checkpoint = MappingCheckpoint(
                timestamp=float(state["timestamp"]),
                frame_count=state["frame_count"],
                observations=list(map(deserialize_observation, state["observations"])),
                viewpoints=[Viewpoint(*row) for row in state["viewpoints"]],
                outcome_counts=Counter(
                    {Outcome(key): count for key, count in state["outcomes"].items()}
                ),
                dropped_frames=DroppedFrameCounter(
                    counts=Counter({DropReason(key): count for key, count, _ in dropped_rows}),
                    examples={DropReason(key): example for key, _, example in dropped_rows},
                ),
            )
            logger.info("Resuming an interrupted run from %.0f s.", checkpoint.timestamp)
            return checkpoint
        logger.info("The interrupted run had other inputs, settings or code. Starting from 0 s.")
    return MappingCheckpoint()
