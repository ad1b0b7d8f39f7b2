import pytest
from mock_glue import Glue


@pytest.fixture
def glue():
    mock = Glue()
    yield mock
    mock.stop()
