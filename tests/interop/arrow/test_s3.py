"""Tables in a bucket of moto's, with a proxy for its faults. tests/interop/kafka/lake_soak.py has a real store."""

import base64
import json
import os
import random
import subprocess
import threading
from itertools import count

import pyarrow.parquet as pq
import pytest

import stores
from driver import BINARY, TIMEOUT

ROWS = [{"n": n, "text": f"row {n}"} for n in range(5)]
LINES = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in ROWS)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    server = stores.moto(tmp_path_factory.mktemp("moto"))
    yield server
    server.kill()


@pytest.fixture
def proxy(store):
    with stores.Proxy(store) as server:
        yield server


def start(proxy, *arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([BINARY, *arguments], env=os.environ | proxy.environment, text=True, **pipes)


def finish(process, stdin="", status=0):
    """The output if it succeeds, and else the log."""
    output, log = process.communicate(stdin, TIMEOUT)
    assert process.returncode == status, log
    return log if status else output


@pytest.fixture
def writer(proxy, registry):
    schema = {
        "type": "record",
        "name": "Row",
        "fields": [{"name": "n", "type": "long"}, {"name": "text", "type": "string"}],
    }
    registry.header("rows", json.dumps(schema))
    return lambda to: start(proxy, "copy", "-", f"s3://{to}", "--encode", "rows", "--registry", registry.url)


def read(proxy, place):
    return finish(start(proxy, "copy", f"s3://{place}", "-", "--decode"))


def test_a_directory_gets_a_file_for_each_run_and_is_read_at_any_depth(store, proxy, writer, tmp_path):
    prefix = "a b+é%20&=/"
    for folder in ["", "", "day=1/"]:
        finish(writer(f"lake/{prefix}{folder}"), LINES)
    finish(writer(f"lake/{prefix[:-1]}-other/?format=arrow"), LINES)
    store.client.put_object(Bucket="lake", Key=f"{prefix}_temporary/x.parquet", Body=b"torn")

    assert read(proxy, f"lake/{prefix}") == LINES * 3
    assert read(proxy, f"lake/{prefix[:-1]}-other") == LINES
    assert len(store.keys(prefix)) == 4 and store.uploads(prefix) == []
    table = pq.read_table(store.download(prefix, tmp_path), columns=["n", "text"], partitioning=None)
    assert table.to_pylist() == ROWS * 3


def test_a_single_file_is_never_overwritten(store, proxy, writer):
    finish(writer("lake/single/t.parquet"), LINES)
    assert "exists, and is never overwritten" in finish(writer("lake/single/t.parquet"), status=2)
    assert read(proxy, "lake/single/t.parquet") == LINES

    def race(request):
        if "partNumber" in request.target:
            store.client.put_object(Bucket="lake", Key="single/u.parquet", Body=b"another's")
        return proxy.forward(request)

    proxy.handle = race
    assert "has been created meanwhile" in finish(writer("lake/single/u.parquet"), LINES, status=1)
    assert store.client.get_object(Bucket="lake", Key="single/u.parquet")["Body"].read() == b"another's"
    assert store.uploads("single/") == []


def test_an_upload_streams_unseen_and_that_of_a_killed_run_is_removed(store, proxy, writer):
    generator, has_part = random.Random(1), threading.Event()
    rows = ({"n": n, "text": base64.b64encode(generator.randbytes(75_000)).decode()} for n in range(130))
    lines = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)

    def note_part(request):
        answer = proxy.forward(request)
        if "partNumber" in request.target:
            has_part.set()
        return answer

    proxy.handle, to = note_part, "lake/large/t.parquet?rowGroupSize=1MiB&compression=none"
    with writer(to) as killed:
        killed.stdin.write(lines)
        killed.stdin.flush()
        assert has_part.wait(TIMEOUT)
        killed.kill()
    assert (store.keys("large/"), store.uploads("large/")) == ([], ["large/t.parquet"])

    finish(writer(to), lines)
    assert (store.keys("large/"), store.uploads("large/")) == (["large/t.parquet"], [])
    assert read(proxy, "lake/large/") == lines


def test_each_request_is_repeated_after_an_outage_and_after_a_lost_answer(store, proxy, writer):
    attempts = count()

    def fail_twice(request):
        match next(attempts) % 3:
            case 0:
                # A completion may fail after its status has been sent.
                return stores.refusal(
                    200 if "uploadId" in request.target and request.method == "POST" else 503, "SlowDown"
                )
            case 1:
                proxy.forward(request)
                return None
        return proxy.forward(request)

    proxy.handle = fail_twice
    output, log = (process := writer("lake/outage/")).communicate(LINES, TIMEOUT)
    assert (process.returncode, output) == (0, "") and "waiting for S3" in log, log
    assert read(proxy, "lake/outage/") == LINES
    assert len(store.keys("outage/")) == 1 and store.uploads("outage/") == []


@pytest.mark.parametrize("place", ["t/", "t.parquet"])
def test_a_missing_bucket_or_wrong_credentials_stop_the_run_before_a_record_is_read(proxy, writer, place):
    def check(bucket, reason):
        for process in [writer(f"{bucket}/{place}"), start(proxy, "copy", f"s3://{bucket}/{place}", "-")]:
            # Its input stays open.
            process.wait(TIMEOUT)
            log = finish(process, status=1)
            assert f"s3://{bucket}/" in log and reason in log and stores.KEY not in log, log

    check("missing", "NoSuchBucket")
    proxy.handle = lambda request: stores.refusal(403, "SignatureDoesNotMatch", request.headers["authorization"])
    check("lake", "SignatureDoesNotMatch")
