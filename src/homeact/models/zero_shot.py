"""Zero-shot classification with SigLIP 2 text embeddings of the class names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import numpy as np

from homeact.data.feature_store import FeatureStore
from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.runtime.area_labels import normalize_action_name
from homeact.runtime.calibration import softmax
from homeact.runtime.open_set import l2_normalize

ENCODER = "siglip2"
STREAM = f"appearance.{ENCODER}"
PROMPT_TEMPLATES = (
    "a photo of a person {gerund}.",
    "a video of someone {gerund}.",
    "a person is {gerund}.",
    "{name}",
)
LOGIT_SCALE = 100.0

# Folds run in threads and can have different classes. This cache loads the text encoder only for
# a name that no fold has embedded.
_embedding_cache: dict[str, np.ndarray] = {}
_embedding_cache_lock = Lock()


@dataclass
class ZeroShotClassifier:
    """A `Classifier` that scores the mean of the scene and person embeddings against prompts."""

    thread_safe = True

    def fit(
        self,
        windows: FeatureStore,
        labels: np.ndarray,
        groups: np.ndarray,
        directory: Path | None = None,
    ) -> None:
        """Embed the class names in `labels`, and check that `windows` has SigLIP 2 embeddings.

        `groups` and `directory` are unused.
        """
        self._inputs = windows.get_input_names([STREAM], "vector")
        self.classes = np.unique(labels)
        text_embeddings = embed_class_names(self.classes.tolist())
        self._weights = LOGIT_SCALE * _make_similarity_weights(text_embeddings)

    def predict_proba(self, windows: FeatureStore) -> np.ndarray:
        """Return probabilities `(n, classes)` for `windows`, uniform if embeddings are missing."""
        return softmax(np.nan_to_num(windows.get_matrix(self._inputs)) @ self._weights)

    def export(self, graph: OnnxGraphBuilder) -> str:
        """Add the classifier to `graph`, and return the output name."""
        logits = graph.add_node("MatMul", self._export_input(graph), self._weights)
        return graph.add_node("Softmax", logits, axis=1)

    def export_embedding(self, graph: OnnxGraphBuilder) -> str:
        """Add the mean of the scene and person embeddings to `graph`, and return its name."""
        weights = _make_similarity_weights(np.eye(len(self._weights) // 2))
        return graph.add_node("MatMul", self._export_input(graph), weights)

    def _export_input(self, graph: OnnxGraphBuilder) -> str:
        embeddings = graph.add_input(self._inputs[0], [len(self._weights)])
        return graph.add_node("Where", graph.add_node("IsNaN", embeddings), 0.0, embeddings)


def embed_class_names(names: Sequence[str]) -> np.ndarray:
    """Return the normalized mean prompt embedding of each of `names`, as `(len(names), size)`."""
    with _embedding_cache_lock:
        if uncached := [name for name in names if name not in _embedding_cache]:
            from homeact.perception.encoders import embed_texts

            prompts = [
                template.format(name=name, gerund=convert_to_gerund(name))
                for name in map(normalize_action_name, uncached)
                for template in PROMPT_TEMPLATES
            ]
            shape = len(uncached), len(PROMPT_TEMPLATES), -1
            means = l2_normalize(embed_texts(ENCODER, prompts).reshape(shape).mean(axis=1))
            _embedding_cache.update(zip(uncached, means.astype(np.float32), strict=True))
        return np.stack([_embedding_cache[name] for name in names])


def convert_to_gerund(action: str) -> str:
    """Inflect the leading English verb of `action`: "brush hair" becomes "brushing hair"."""
    verb, separator, rest = action.partition(" ")
    if not (verb.isascii() and verb.isalpha()) or re.search(r"[aeiouy].*ing\b", action):
        return action
    verb = re.sub(r"^([^aeiou]*[aeiou])([^aeiouwxy])$", r"\1\2\2", verb)
    verb = re.sub(r"(?<=[^aeiou])e$", "", re.sub(r"ie$", "y", verb))
    return f"{verb}ing{separator}{rest}"


def _make_similarity_weights(text_embeddings: np.ndarray) -> np.ndarray:
    """Return weights `(2 * size, texts)` that average the scene and person similarities."""
    return np.tile(text_embeddings.T, (2, 1)) / 2
