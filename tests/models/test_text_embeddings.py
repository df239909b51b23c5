import numpy as np
import pytest

from homeact.models import text_embeddings
from tests.models.fake_text import embed_fake_texts


@pytest.fixture
def calls(monkeypatch, tmp_path):
    calls = []
    monkeypatch.setenv("HOMEACT_MODEL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(text_embeddings, "get_model_fingerprint", lambda _: "weights")
    monkeypatch.setattr(
        text_embeddings,
        "embed_texts",
        lambda _, texts: calls.append(texts) or embed_fake_texts(texts),
    )
    return calls


def test_cache_is_reused_until_weights_change_or_it_is_truncated(calls, monkeypatch, tmp_path):
    for _ in range(2):
        embeddings = text_embeddings.load_text_embeddings(["reading"])
        np.testing.assert_array_equal(embeddings, embed_fake_texts(["reading"]))
    assert len(calls) == 1
    (path,) = (tmp_path / "cache" / "text").iterdir()
    path.write_bytes(path.read_bytes()[:200])
    np.testing.assert_array_equal(text_embeddings.load_text_embeddings(["reading"]), embeddings)
    monkeypatch.setattr(text_embeddings, "get_model_fingerprint", lambda _: "other weights")
    text_embeddings.load_text_embeddings(["reading"])
    assert len(calls) == 3


def test_unwritable_cache_does_not_fail(calls, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert len(text_embeddings.load_text_embeddings(["reading"])) == 1
