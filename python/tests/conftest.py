import driver
import pytest

import schemaduct


@pytest.fixture
def registry(tmp_path):
    return schemaduct.Registry(f"embedded:{tmp_path}/registry.db")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = driver.Registry(tmp_path_factory.mktemp("registry"))
    yield server
    server.kill()
