"""From a topic to a bucket of moto's, with a fault in the middle of a commit. lake_soak.py has faults everywhere."""

import pytest
from lake import Lake

import stores


@pytest.fixture(scope="module")
def lake(cluster, registry, tmp_path_factory):
    store = stores.moto(tmp_path_factory.mktemp("moto"))
    yield Lake(cluster, registry, store, tmp_path_factory)
    store.kill()


def test_the_next_run_finishes_a_commit(lake):
    assert lake.kill_after(lambda request: request.method == "POST" and "uploadId" in request.target)


def test_a_writer_that_wakes_before_its_commit_adds_nothing(lake):
    assert lake.stall_before(lambda request: request.method == "PUT" and request.target.endswith(".commit"))


def test_a_store_that_ignores_conditions_is_refused(lake):
    with stores.Proxy(lake.store) as proxy:

        def ignore_conditions(request):
            request.headers.pop("if-none-match", None)
            return proxy.forward(request)

        proxy.handle = ignore_conditions
        assert "has no conditional writes" in lake.finish(lake.start("lax/", proxy.environment), status=1)
    assert lake.store.keys("lax/") == ["lax/_schemaduct/probe"]
