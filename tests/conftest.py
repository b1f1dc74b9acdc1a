import os

import pytest
from hypothesis import settings

from lakesynth.lake.session import session

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """Keeps run folders and ledgers out of the user's home, in child processes too."""
    os.environ["LAKESYNTH_HOME"] = str(folder := tmp_path_factory.mktemp("home"))
    return folder


@pytest.fixture(scope="session")
def spark():
    return session()
