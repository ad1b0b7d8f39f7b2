import pytest
from mock_registry import MockRegistry


@pytest.fixture
def apicurio():
    with MockRegistry() as server:
        yield server
        server.shutdown()
