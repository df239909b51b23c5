import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact.features.pose_cues import POSE_CUES
from homeact.models.action_catalog import load_action_catalog
from homeact.models.zero_shot_detector import OBJECT_REGIONS
from homeact.runtime.area_labels import normalize_action_name
from homeact.structures.coco import COCO_CLASSES
from tests.models.fake_text import embed_words

CATALOG = load_action_catalog()
EMBEDDINGS = {phrase: embed_words(phrase) for phrase in CATALOG.phrases}


def define_action(name):
    phrase = CATALOG.convert_to_phrase(name)
    return CATALOG.define_action(phrase, EMBEDDINGS | {phrase: embed_words(phrase)})


def test_entries_are_unambiguous_and_use_known_evidence():
    for entry in CATALOG.entries:
        assert all(CATALOG.find_entry(name) is entry for name in entry.names)
        assert set(entry.evidence.pose) <= set(POSE_CUES)
        assert set(entry.evidence.objects) <= set(COCO_CLASSES)
        assert set(entry.evidence.near) <= set(OBJECT_REGIONS)
    assert all(set(weights) <= set(POSE_CUES) for weights in CATALOG.posture_verbs.values())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Watch_Television", "watching tv"),
        ("lie-on-the-couch", "lying on a sofa"),
        ("laying in bed", "lying on a bed"),
        ("use smartphone", "using a phone"),
        ("exercise", "working out"),
        ("play video game", "playing console"),
    ],
)
def test_spelling_does_not_change_definition(name, expected):
    assert define_action(name) == define_action(expected)


def test_general_name_takes_its_specific_phrases():
    sitting = define_action("sit")
    assert {"sitting on a sofa", "sitting on the floor"} <= sitting.phrases
    assert sitting.is_posture and sitting.evidence.pose["standing"] < 0


def test_specific_name_competes_with_siblings_but_not_with_general_phrase():
    action = define_action("sleeping in a hammock")
    assert "sleeping" in action.related_phrases - action.phrases
    newspaper = define_action("reading the newspaper")
    assert "reading a book" not in newspaper.phrases | newspaper.related_phrases


def test_synonym_is_found_by_embedding():
    assert define_action("hoovering").phrases == {"hoovering", "vacuuming the floor"}


def test_noun_is_not_inflected_and_named_object_is_evidence():
    assert "doing yoga on a mat" in define_action("yoga").phrases
    assert define_action("peel bananas").evidence.objects == ["banana"]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("reading", "sitting_on_sofa", True),
        ("cooking", "cutting_vegetables", True),
        ("sitting", "sitting_on_sofa", True),
        ("lying_on_sofa", "sitting_on_sofa", False),
        ("reading", "using_laptop", False),
    ],
)
def test_concurrency(first, second, expected):
    first, second = define_action(first), define_action(second)
    assert first.is_concurrent(second) == second.is_concurrent(first) == expected


@given(st.one_of(st.text(max_size=12), st.sampled_from(["the", "on a", "?", "睡觉"])))
def test_any_name_has_phrases_and_leaves_competitors(name):
    if normalize_action_name(name):
        action = define_action(name)
        assert action.phrases
        assert len(action.phrases | action.related_phrases) < len(CATALOG.phrases) / 4
