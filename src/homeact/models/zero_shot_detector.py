"""Independent scores for named actions, from text prompts, pose cues and detected objects.

An action's log-odds are those of its phrases against the catalog's competing phrases, for the
embedding of the person's crop, plus its `Evidence`. Other requested names have no effect on them.
"""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from homeact.data.feature_store import FeatureStore
from homeact.features.pose_cues import POSE_CUES
from homeact.models.action_catalog import ActionCatalog, ActionDefinition, Evidence
from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.models.text_embeddings import load_text_embeddings
from homeact.models.zero_shot import ENCODER, LOGIT_SCALE
from homeact.runtime.calibration import softmax
from homeact.runtime.detector import sigmoid
from homeact.runtime.open_set import l2_normalize
from homeact.structures.coco import COCO_CLASSES

PROMPT_TEMPLATE = "a low-quality home video of someone {} in a room."
INPUT_NAMES = (f"appearance.{ENCODER}/person", "pose_cues/vector", "objects/vector")
OBJECT_REGIONS = ("anywhere", "hands", "head", "hips")
"""The columns of each class in `objects/vector`."""
POSTURE_TEXT_WEIGHT = 2.5
"""Posture phrases resemble each other, so the same difference in similarity means more."""
POSTURE_COMPETITOR_WEIGHT = 0.15
"""Postures compete weakly with an activity, because some posture is always true as well."""
EPSILON = 1e-12


class ZeroShotDetector:
    """Scores each of `names` from 0 to 1, using the phrases and evidence of `catalog`.

    Attributes:
        definitions: The definition of each name.
        embedding_size: The size of the image encoder's embeddings.
        prototypes: `(names, phrases)` unit vectors in the space of `export_embedding`.
    """

    def __init__(self, names: Sequence[str], catalog: ActionCatalog) -> None:
        requested = [catalog.convert_to_phrase(name) for name in names]
        unlisted = {text for text in requested if catalog.find_entry(text) is None}
        embeddings = _embed_phrases(catalog.phrases)
        embeddings |= _embed_phrases(sorted(unlisted - embeddings.keys()))
        self.definitions = [catalog.define_action(text, embeddings) for text in requested]
        self._phrase_weights = LOGIT_SCALE * np.stack(list(embeddings.values())).T
        self.embedding_size = len(self._phrase_weights)
        self._positive_weights = np.array(
            [[text in action.phrases for action in self.definitions] for text in embeddings], float
        )
        competitors = [_weigh_competitors(action, catalog) for action in self.definitions]
        self._competitor_weights = np.array(
            [[weights.get(text, 0.0) for weights in competitors] for text in embeddings]
        )
        self._text_weights = np.array(
            [POSTURE_TEXT_WEIGHT if action.is_posture else 1.0 for action in self.definitions]
        )
        evidence = [action.evidence for action in self.definitions]
        self._pose_weights = np.array(
            [[entry.pose.get(cue, 0) for entry in evidence] for cue in POSE_CUES], float
        )
        self._object_weights = np.stack([_make_object_weights(entry) for entry in evidence])
        self._biases = np.array([entry.bias for entry in evidence], float)
        self.prototypes = l2_normalize(self._positive_weights.T)

    def list_concurrent_pairs(self) -> list[tuple[int, int]]:
        """Return the pairs of name indices that can be true at once."""
        return [
            (first, second)
            for first, second in combinations(range(len(self.definitions)), 2)
            if self.definitions[first].is_concurrent(self.definitions[second])
        ]

    def predict_proba(self, windows: FeatureStore) -> np.ndarray:
        """Return `(n, names)` scores for `windows`, which are 0 where there is no embedding."""
        embeddings, cues, objects = map(np.nan_to_num, windows.get_features(INPUT_NAMES))
        probabilities = softmax(embeddings @ self._phrase_weights)
        positive, competing = (
            np.log(probabilities @ weights + EPSILON)
            for weights in (self._positive_weights, self._competitor_weights)
        )
        logits = self._text_weights * (positive - competing) + cues @ self._pose_weights
        logits += (objects[:, None] * self._object_weights).max(axis=2) + self._biases
        return sigmoid(logits) * embeddings.any(axis=1, keepdims=True)

    def export(self, graph: OnnxGraphBuilder) -> str:
        """Add `predict_proba` to `graph`, and return the output name."""
        add_node = graph.add_node
        sizes = self.embedding_size, len(POSE_CUES), self._object_weights.shape[1]
        embeddings, cues, objects = (
            _add_finite_input(graph, name, size)
            for name, size in zip(INPUT_NAMES, sizes, strict=True)
        )
        probabilities = self.export_embedding(graph)
        positive, competing = (
            add_node("Log", graph.add_affine(probabilities, weights, np.array(EPSILON)))
            for weights in (self._positive_weights, self._competitor_weights)
        )
        detections = add_node("Mul", add_node("Unsqueeze", objects, [1]), self._object_weights)
        logits = add_node(
            "Sum",
            add_node("Mul", add_node("Sub", positive, competing), self._text_weights),
            graph.add_affine(cues, self._pose_weights, self._biases),
            add_node("ReduceMax", detections, axes=[2], keepdims=0),
        )
        has_embedding = add_node("Sign", add_node("ReduceL1", embeddings, axes=[1]))
        return add_node("Mul", add_node("Sigmoid", logits), has_embedding)

    def export_embedding(self, graph: OnnxGraphBuilder) -> str:
        """Add the `(n, phrases)` probabilities of the phrases to `graph`, and return their name.

        `teach` compares clips in this space, because all image embeddings resemble each other.
        """
        embeddings = _add_finite_input(graph, INPUT_NAMES[0], self.embedding_size)
        logits = graph.add_node("MatMul", embeddings, self._phrase_weights)
        return graph.add_node("Softmax", logits, axis=1)


def _embed_phrases(phrases: Sequence[str]) -> dict[str, np.ndarray]:
    prompts = [PROMPT_TEMPLATE.format(phrase) for phrase in phrases]
    return dict(zip(phrases, load_text_embeddings(prompts), strict=True)) if phrases else {}


def _weigh_competitors(action: ActionDefinition, catalog: ActionCatalog) -> dict[str, float]:
    """Return the weight of each phrase that competes with `action`."""
    weights: dict[str, float] = {}
    for entry in catalog.entries:
        if entry.is_posture == action.is_posture:
            weights |= dict.fromkeys(entry.phrases, 1.0)
        elif entry.is_posture:
            weights = dict.fromkeys(entry.phrases, POSTURE_COMPETITOR_WEIGHT) | weights
    excluded = action.phrases | action.related_phrases
    return {text: weight for text, weight in weights.items() if text not in excluded}


def _make_object_weights(evidence: Evidence) -> np.ndarray:
    weights = np.zeros((len(COCO_CLASSES), len(OBJECT_REGIONS)))
    for name, region in product(evidence.objects, evidence.near):
        weights[COCO_CLASSES.index(name), OBJECT_REGIONS.index(region)] = evidence.object_weight
    return weights.ravel()


def _add_finite_input(graph: OnnxGraphBuilder, name: str, size: int) -> str:
    values = graph.add_input(name, [size])
    return graph.add_node("Where", graph.add_node("IsNaN", values), 0.0, values)
