from urllib.error import URLError

import pytest

from tests.experiments import tables


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """No test here reaches OpenML."""

    def refuse(**_):
        raise URLError("no route")

    monkeypatch.setattr("sklearn.datasets.fetch_openml", refuse)


@pytest.fixture(scope="session")
def made_up(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uci")
    tables.write_all(folder)
    return folder
