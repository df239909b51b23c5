"""The outputs of a bundle's model, with the arithmetic that averages them over windows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ClassScores:
    """Per-class scores of one window or of a batch. They are averaged before calibration.

    Attributes:
        probabilities: (..., trained classes) uncalibrated probabilities.
        similarities: (..., all classes) cosine similarities to the class prototypes, including
            those of few-shot classes.
    """

    probabilities: np.ndarray
    similarities: np.ndarray

    def __getitem__(self, index: int | slice | np.ndarray) -> "ClassScores":
        return ClassScores(self.probabilities[index], self.similarities[index])

    def __add__(self, other: "ClassScores") -> "ClassScores":
        return ClassScores(
            self.probabilities + other.probabilities, self.similarities + other.similarities
        )

    def __sub__(self, other: "ClassScores") -> "ClassScores":
        return ClassScores(
            self.probabilities - other.probabilities, self.similarities - other.similarities
        )

    def __truediv__(self, divisor: int | np.ndarray) -> "ClassScores":
        return ClassScores(self.probabilities / divisor, self.similarities / divisor)

    def promote_dtype(self) -> "ClassScores":
        """Return the scores with both arrays in the more precise of their two dtypes."""
        dtype = np.result_type(self.probabilities, self.similarities)
        return ClassScores(self.probabilities.astype(dtype), self.similarities.astype(dtype))


@dataclass(frozen=True)
class ModelOutput(ClassScores):
    """The class scores and embeddings of a batch of windows.

    Attributes:
        embeddings: (windows, dimensions) vectors in the prototype space.
    """

    embeddings: np.ndarray


ZERO_SCORES = ClassScores(np.zeros(()), np.zeros(()))
"""The initial value of a running sum. It broadcasts to any shape."""


def concatenate_scores(batches: Sequence[ClassScores]) -> ClassScores:
    """Concatenate `batches` of (windows, classes) scores along the window axis."""
    return ClassScores(
        np.concatenate([batch.probabilities for batch in batches]),
        np.concatenate([batch.similarities for batch in batches]),
    )
