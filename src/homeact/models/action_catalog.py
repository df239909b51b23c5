"""Resolves an action name to phrases, competing phrases and evidence, using action_catalog.yaml."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import yaml

from homeact.models.zero_shot import convert_to_gerund
from homeact.runtime.area_labels import normalize_action_name
from homeact.runtime.open_set import l2_normalize
from homeact.structures.coco import COCO_CLASSES

# Cosine similarities of text embeddings, after subtracting the catalog's mean embedding.
SYNONYM_SIMILARITY = 0.7
RELATED_SIMILARITY = 0.5
RELATED_SIMILARITY_RANGE = 0.15
"""A phrase is related only if its similarity is this close to that of the most similar phrase."""

UNLISTED_BIAS = 1.1
UNLISTED_OBJECT_WEIGHT = 2.0


@dataclass(frozen=True)
class Evidence:
    """The terms that pose and objects add to an action's log-odds.

    Attributes:
        bias: A constant term.
        pose: The weight of each of `POSE_CUES` that matters.
        objects: COCO classes. Only the strongest detection counts.
        near: `hands`, `head`, `hips` or `anywhere`: where the object should be.
        object_weight: The weight of that detection.
    """

    bias: float = 0.0
    pose: Mapping[str, float] = field(default_factory=dict)
    objects: Sequence[str] = ()
    near: Sequence[str] = ()
    object_weight: float = 0.0


@dataclass(frozen=True)
class CatalogEntry:
    """One action of the catalog or, without names, a list of competing phrases.

    Attributes:
        names: The names under which it can be requested.
        phrases: Its descriptions.
        is_posture: Whether it is a posture rather than an activity.
        evidence: Its pose and object weights.
    """

    names: Sequence[str]
    phrases: Sequence[str]
    is_posture: bool
    evidence: Evidence


@dataclass(frozen=True)
class ActionDefinition:
    """How one requested action is scored. Every other catalog phrase competes with it.

    Attributes:
        phrases: The phrases that describe it.
        related_phrases: Catalog phrases that count neither for nor against it.
        is_posture: Whether it is a posture rather than an activity.
        evidence: Its pose and object weights.
    """

    phrases: frozenset[str]
    related_phrases: frozenset[str]
    is_posture: bool
    evidence: Evidence

    def is_concurrent(self, other: "ActionDefinition") -> bool:
        """Return whether `other` can be true at once: it is of the other kind, or overlaps."""
        return self.is_posture != other.is_posture or bool(
            self.phrases & (other.phrases | other.related_phrases)
            or other.phrases & self.related_phrases
        )


@dataclass(frozen=True)
class ActionCatalog:
    """The content of action_catalog.yaml.

    Attributes:
        entries: The activities, followed by the postures.
        posture_verbs: The pose weights of each verb that makes an unlisted name a posture.
        synonyms: The canonical word for each of its synonyms.
        stop_words: The words that are ignored when names are compared.
    """

    entries: Sequence[CatalogEntry]
    posture_verbs: Mapping[str, Mapping[str, float]]
    synonyms: Mapping[str, str]
    stop_words: Sequence[str]

    @property
    def phrases(self) -> list[str]:
        """The distinct phrases of all entries."""
        return list(dict.fromkeys(phrase for entry in self.entries for phrase in entry.phrases))

    def convert_to_phrase(self, name: str) -> str:
        """Normalize the action `name`, and inflect its first word unless that is a known noun."""
        name = normalize_action_name(name)
        texts = [text for entry in self.entries for text in (*entry.names, *entry.phrases)]
        vocabulary = {*" ".join([*texts, *COCO_CLASSES]).split(), *self.synonyms, *self.stop_words}
        gerund = convert_to_gerund(name)
        is_noun = name.partition(" ")[0] in vocabulary and gerund.split()[0] not in vocabulary
        return name if is_noun else gerund

    def find_entry(self, phrase: str) -> CatalogEntry | None:
        """Return the entry that has a name with the same content words as `phrase`, or None."""
        words = self._extract_words(phrase)
        matches = (
            entry for entry in self.entries if words in map(self._extract_words, entry.names)
        )
        return next(matches, None)

    def define_action(self, phrase: str, embeddings: Mapping[str, np.ndarray]) -> ActionDefinition:
        """Select the phrases and the evidence of a requested action.

        Args:
            phrase: The result of `convert_to_phrase`.
            embeddings: The (size,) text embedding of each catalog phrase and, unless `find_entry`
                finds it, of `phrase`.
        """
        words = self._extract_words(phrase)
        words_by_phrase = {text: self._extract_words(text) for text in self.phrases}
        narrower = {text for text, other in words_by_phrase.items() if words and words <= other}
        if entry := self.find_entry(phrase):
            phrases = frozenset(entry.phrases) | narrower
            return ActionDefinition(phrases, frozenset(), entry.is_posture, entry.evidence)
        broader = {text for text, other in words_by_phrase.items() if other < words}
        synonyms, similar = self._find_similar_phrases(phrase, embeddings)
        verb = phrase.partition(" ")[0]
        verb = self.synonyms.get(verb, verb)
        if verb in self.posture_verbs:
            # Text embeddings barely separate "sitting on the floor" from "lying on the floor".
            synonyms, similar = (
                {text for text in texts if verb in words_by_phrase[text]}
                for texts in (synonyms, similar)
            )
        matches = narrower | (synonyms - broader)
        related = frozenset(broader | similar) - matches
        entries = [entry for entry in self.entries if matches.intersection(entry.phrases)]
        is_posture = verb in self.posture_verbs or (
            bool(entries) and all(entry.is_posture for entry in entries)
        )
        if len(entries) == 1 and entries[0].names:
            evidence = entries[0].evidence
        else:
            objects = [name for name in COCO_CLASSES[1:] if self._extract_words(name) <= words]
            near = ["hips"] if is_posture else ["hands", "head"]
            pose = self.posture_verbs.get(verb, {})
            evidence = Evidence(UNLISTED_BIAS, pose, objects, near, UNLISTED_OBJECT_WEIGHT)
        return ActionDefinition(frozenset({phrase, *matches}), related, is_posture, evidence)

    def _find_similar_phrases(
        self, phrase: str, embeddings: Mapping[str, np.ndarray]
    ) -> tuple[set[str], set[str]]:
        """Return the catalog phrases that are synonyms of `phrase`, and all that are related."""
        phrases = np.array(self.phrases)
        vectors = np.stack([embeddings[text] for text in phrases])
        mean = vectors.mean(axis=0)
        similarities = l2_normalize(vectors - mean) @ l2_normalize(embeddings[phrase] - mean)
        threshold = max(RELATED_SIMILARITY, similarities.max() - RELATED_SIMILARITY_RANGE)
        is_related = similarities >= threshold
        is_synonym = is_related & (similarities >= SYNONYM_SIMILARITY)
        return set(phrases[is_synonym].tolist()), set(phrases[is_related].tolist())

    def _extract_words(self, text: str) -> set[str]:
        """Return the content words of `text`, in their canonical form and without a plural s."""
        words = (word for word in re.findall(r"\w+", text) if word not in self.stop_words)
        return {self.synonyms.get(word, word).removesuffix("s") for word in words}


@cache
def load_action_catalog() -> ActionCatalog:
    """Read the catalog that is installed with homeact."""
    content = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    entries = [
        CatalogEntry(
            entry.get("names", ()),
            entry["phrases"],
            is_posture=kind == "postures",
            evidence=Evidence(**entry.get("evidence", {})),
        )
        for kind in ("activities", "postures")
        for entry in content[kind]
    ]
    return ActionCatalog(
        entries, content["posture_verbs"], content["synonyms"], content["stop_words"]
    )
