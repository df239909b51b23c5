import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    if "HOMEACT_TEST_DATA" not in os.environ:
        pytest.skip("HOMEACT_TEST_DATA is not set")
    return Path(os.environ["HOMEACT_TEST_DATA"]).resolve()


@pytest.fixture(autouse=True)
def _chdir_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
