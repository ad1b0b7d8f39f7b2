import pytest
from bridges import Authority, Run, serve


@pytest.fixture
def start(tmp_path):
    """Starts a `Run`. Those of one name share a folder."""
    runs = []

    def start(config, *arguments, name=None, **options):
        runs.append(Run(tmp_path / (name or f"run{len(runs)}"), config, arguments, **options))
        return runs[-1]

    yield start
    for run in runs:
        run.kill()


@pytest.fixture
def grpcio():
    """Starts a grpcio server, and gives its address."""
    servers = []

    def start(*arguments, **more):
        running, address = serve(*arguments, **more)
        servers.append(running)
        return address

    yield start
    for running in servers:
        running.stop(0)


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")
