"""Threads, `fork`, pickles, Ctrl-C and memory."""

import ctypes
import gc
import multiprocessing
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from itertools import count, pairwise
from uuid import UUID

import pyarrow
import pytest
from driver import TIMEOUT
from orders import ORDER, SCHEMAS, avro, logical, serializer

from schemaduct import Context, DecodeError, Deserializer, EncodeError, Registry, Serializer

CALLS = int(os.environ.get("INTEROP_CALLS", "900"))


def test_threads_share_one_serializer_and_one_deserializer(server):
    registry = Registry(server.url)
    encode, decode = Serializer(registry, schema=SCHEMAS["avro"]), Deserializer(registry)

    def work(n):
        values = [ORDER | {"id": 100 * n + more} for more in range(20)]
        frames = [encode(value, Context(f"threads{n % 5}")) for value in values]
        return decode.decode_batch(frames) == values == pyarrow.table(decode.to_arrow(frames)).to_pylist()

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(work, range(100)))


@pytest.mark.parametrize("is_embedded", [False, True])
def test_a_forked_child_asks_the_registry_while_its_parent_is_busy(server, registry, is_embedded):
    registry = registry if is_embedded else Registry(server.url)
    decode, frames = Deserializer(registry, threads=2), [serializer(registry, SCHEMAS["avro"])(ORDER)] * 4000
    decode.to_json(frames[:1])

    def child():
        frame = serializer(registry, SCHEMAS["protobuf"])(ORDER)
        assert decode(frame) == ORDER and len(decode.to_arrow(frames)) == len(frames)

    def keep_busy():
        while not done.is_set():
            decode.to_json(frames)

    done = threading.Event()
    (busy := threading.Thread(target=keep_busy)).start()
    (process := multiprocessing.get_context("fork").Process(target=child, daemon=True)).start()
    done.set()
    busy.join()
    process.join(TIMEOUT)
    assert process.exitcode == 0
    assert decode(Serializer(registry, "after-fork", schema=SCHEMAS["json"])(ORDER)) == ORDER


def test_a_child_can_register_although_its_parent_was_doing_so(registry):
    def keep_registering():
        while not done.is_set():
            registry.register(f"parent-{next(numbers)}", SCHEMAS["avro"])

    done, numbers = threading.Event(), count()
    (busy := threading.Thread(target=keep_registering)).start()
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=registry.register, args=(f"child-{n}", SCHEMAS["avro"]), daemon=True) for n in range(8)]
    for child in children:
        child.start()
    done.set()
    busy.join()
    for child in children:
        child.join(TIMEOUT)
        assert child.exitcode == 0


def test_pickles_work_in_a_new_process_with_their_arguments(registry):
    encode, decode = serializer(registry, avro(x=["int", "long"])), Deserializer(registry, unions="all")
    frame = encode({"x": 1})
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(encode, {"x": 1}).result() == frame
        assert pool.submit(decode.decode_batch, [frame]).result() == [{"x": ("int", 1)}]
        error = pool.submit(encode, {"x": "a"}).exception()
    assert isinstance(error, EncodeError) and error.path == ("x",)
    assert pickle.loads(pickle.dumps(registry)).subjects() == registry.subjects()


@pytest.mark.parametrize(
    "call",
    [
        "Deserializer(registry)(frame)",
        "Deserializer(registry).to_arrow([frame], errors='return')",
        "Serializer(registry, 's')(1)",
    ],
)
def test_ctrl_c_ends_a_wait_for_the_registry(call):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        program = f"""
import signal
from schemaduct import *
signal.signal(signal.SIGINT, signal.default_int_handler)
registry, frame = Registry({url!r}, timeout=None), bytes([0, 0, 0, 0, 1, 0])
{call}
"""
        process = subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE)
        try:
            silent.settimeout(TIMEOUT)
            with silent.accept()[0]:
                process.send_signal(signal.SIGINT)
                assert process.communicate(timeout=TIMEOUT)[1].endswith(b"KeyboardInterrupt\n")
        finally:
            process.kill()


class Heap(ctypes.Structure):
    """glibc's `mallinfo2`."""

    _fields_ = (("others", ctypes.c_size_t * 4), ("mapped", ctypes.c_size_t), ("more", ctypes.c_size_t * 2))
    _fields_ += (("used", ctypes.c_size_t), ("rest", ctypes.c_size_t * 2))


def memory():
    """Python's objects, the bytes of the C library, and references to what has no memory of its own."""
    sys._clear_type_cache()
    gc.collect()
    measure = ctypes.CDLL(None).mallinfo2
    measure.restype = Heap
    heap = measure()
    return sys.getallocatedblocks(), heap.used + heap.mapped, sum(map(sys.getrefcount, (None, True, UTC, 1, "")))


@pytest.mark.skipif("tcache_count=0" not in os.environ.get("GLIBC_TUNABLES", ""), reason="run it with python/test")
@pytest.mark.parametrize("format", [*SCHEMAS, "logical"])
def test_calls_leak_nothing(registry, format):
    kinds = {"at": logical("long", "timestamp-micros"), "sum": logical("bytes", "decimal", precision=9, scale=2)}
    kinds |= {"key": logical("string", "uuid"), "flags": {"type": "map", "values": ["null", "boolean", "int"]}}
    value = {"at": datetime.now(UTC), "sum": Decimal("1.25"), "key": UUID(int=5), "flags": {"a": True, "b": ("int", 1)}}
    value = ORDER if format in SCHEMAS else value | {"id": 1, "note": ""}
    encode = serializer(registry, SCHEMAS.get(format) or avro(**kinds, id="long", note="string"), refresh=None)
    decode, frame, context = Deserializer(registry), encode(value), Context("t", headers=[("a", b"1")])

    def call(times):
        for n in range(times):
            encode(decode(frame))
            if n % 10 == 0:
                encode(value, context)
                decode(bytearray(frame), context)
                with suppress(DecodeError):
                    decode(frame[:-1])
                with suppress(EncodeError):
                    encode(value | {"note": object()})
                decode.to_json([frame, None, b""], errors="return")
                encode.from_arrow(decode.to_arrow([frame]))

    readings = [call(times) or memory() for times in (100, CALLS // 3, CALLS // 3, CALLS // 3)]
    # Buffers may grow once, but a leak would show in each round. One on the rarest path would exceed these.
    objects, heap, references = (min(b - a for a, b in pairwise(each)) for each in zip(*readings, strict=True))
    assert objects < 15 and heap < 300 and references < 15
