import pytest

from tests.deploy.harness import Deployment


@pytest.fixture
def deployment(tmp_path):
    with Deployment(tmp_path) as made:
        yield made
