from contextlib import ExitStack

import pytest

from tests.api.hub import Hub, small_result
from tests.postgres import postgres  # noqa: F401


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def database_url(request, tmp_path):
    """An empty database. Each test that takes one runs on both back ends."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/hub.db"
    return request.getfixturevalue("postgres").create_database()


@pytest.fixture
def make_hub(database_url):
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(Hub(database_url, **settings))


@pytest.fixture
def hub(make_hub):
    return make_hub().populated()


@pytest.fixture(scope="session")
def result_files():
    return small_result().files()
