"""Matches the boxes of an annotation to tracked people and to other annotations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from homeact.io.annotations.box_tracks import decode_boxes, interpolate_boxes
from homeact.structures.boxes import compute_intersection_over_min, compute_iou
from homeact.structures.recording import Recording, get_arrays, slice_by_time
from homeact.structures.windows import MAX_GAP_SECONDS

MIN_INTERSECTION_OVER_MIN = 0.5
SAME_PERSON_IOU = 0.5
IOU_SAMPLE_COUNT = 8


def keep_marked_person(recording: Recording, start: float, end: float, boxes: object) -> Recording:
    """Keep, in each frame of a span, only the detection that matches the annotated box.

    Args:
        recording: The recording that the span belongs to.
        start: The span's start in seconds.
        end: The span's end in seconds.
        boxes: The item's `boxes` cell, from `encode_boxes`.

    Returns:
        A copy with the filtered `people`, or `recording` if either it or the item has no boxes.
    """
    keyframes = decode_boxes(boxes)
    if not len(keyframes) or recording.people is None or np.isnan(recording.people.boxes).all():
        return recording
    people = slice_by_time(recording.people, start - MAX_GAP_SECONDS, end + MAX_GAP_SECONDS)
    expected_boxes = interpolate_boxes(keyframes, people.times)
    rows = np.lexsort([-compute_iou(people.boxes, expected_boxes), people.times])
    rows = rows[
        compute_intersection_over_min(people.boxes, expected_boxes)[rows]
        >= MIN_INTERSECTION_OVER_MIN
    ]
    rows = rows[np.unique(people.times[rows], return_index=True)[1]]
    arrays: dict[str, Any] = {
        name: array[rows] for name, array in get_arrays(people).items() if name != "sampled"
    }
    return replace(recording, people=replace(people, **arrays))


def group_spans_by_person(
    boxes: Sequence[object], starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """Group concurrent spans that mark the same person.

    Args:
        boxes: The `boxes` cell of each span. A span without boxes applies to every person.
        starts: Ascending seconds, of shape (spans,).
        ends: Seconds, of shape (spans,).

    Returns:
        Group indices of shape (spans,).
    """
    keyframes = [decode_boxes(text) for text in boxes]
    groups = np.arange(len(keyframes))
    active: list[int] = []
    for index, start in enumerate(starts):
        active = [other_index for other_index in active if ends[other_index] > start]
        for other_index in active:
            end = min(ends[index], ends[other_index])
            if _is_same_person(keyframes[index], keyframes[other_index], start, end):
                groups[groups == groups[index]] = groups[other_index]
        active.append(index)
    return groups


def _is_same_person(first: np.ndarray, second: np.ndarray, start: float, end: float) -> bool:
    if not (len(first) and len(second)):
        return True
    times = np.linspace(start, end, IOU_SAMPLE_COUNT)
    ious = compute_iou(interpolate_boxes(first, times), interpolate_boxes(second, times))
    return bool(ious.mean() >= SAME_PERSON_IOU)
