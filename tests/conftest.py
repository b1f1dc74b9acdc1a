import pytest
from hypothesis import settings

from lakesynth.lake.session import session

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def spark():
    return session()
