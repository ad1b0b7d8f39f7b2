"""Confluent's JSON deserializer, which validates by default, as a worker of `driver/workers.py`. It gives dicts."""

import json
import sys
import time
from pathlib import Path

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from driver.framing import prefixed, unprefixed

CONTEXT = SerializationContext("bench", MessageField.VALUE)


class Case:
    def __init__(self, stem: str, frames: str) -> None:
        client = SchemaRegistryClient.new_client({"url": "mock://"})
        schema_id = client.register_schema("bench-value", Schema(Path(f"{stem}.json").read_text(), "JSON"))
        self.deserialize = JSONDeserializer(None, schema_registry_client=client)
        self.frames = [b"\0" + schema_id.to_bytes(4) + frame[5:] for frame in unprefixed(Path(frames).read_bytes())]

    def dump(self) -> bytes:
        return prefixed(json.dumps(self.deserialize(frame, CONTEXT)).encode() for frame in self.frames)

    def time(self, milliseconds: int) -> float:
        done, start = 0, time.perf_counter_ns()
        while not done or time.perf_counter_ns() - start < milliseconds * 10**6:
            for frame in self.frames:
                self.deserialize(frame, CONTEXT)
            done += len(self.frames)
        return (time.perf_counter_ns() - start) / done


def main() -> None:
    for line in sys.stdin:
        reply = 0.0
        try:
            match line.rstrip("\n").split("\t"):
                case ["open", "to-json", stem, frames]:
                    opened = Case(stem, frames)
                case ["dump", file]:
                    Path(file).write_bytes(opened.dump())
                case ["time", milliseconds]:
                    reply = opened.time(int(milliseconds))
                case _:
                    raise ValueError(f"unexpected request: {line}")
        except Exception as error:  # noqa: BLE001 - the driver shows any failure
            print("error", repr(error), flush=True)
        else:
            print("ok", reply, flush=True)


main()
