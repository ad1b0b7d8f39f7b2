"""Each Python library on one workload, called as its own manual shows."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from random import Random
from typing import Any

import fastavro
import ptars
import pyarrow
import pyruhvro
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.json_format import MessageToDict, ParseDict

from .check import avro_schema
from .workloads.generate import message_class, shuffled
from .workloads.model import Workload


@dataclass(frozen=True)
class Codec:
    """Its functions are generators, so that no library pays for a call that another is spared."""

    workload: Workload
    prefix: bytes
    messages: list[bytes]
    decode: Callable[[list[bytes]], Iterable[Any]]
    encode: Callable[[list[Any]], Iterable[Any]]

    def values(self) -> list[Any]:
        """What it decodes, and so in its own form."""
        values, random = list(self.decode(self.messages)), Random(0)
        return [shuffled(random, value) for value in values] if self.workload.shuffled_keys else values

    def bare(self, message: bytes) -> bytes:
        return message.removeprefix(self.prefix)


@dataclass(frozen=True)
class Columns:
    messages: list[bytes]
    convert: Callable[[list[bytes]], Any]
    back: Callable[[Any], list[Any]]
    """The bare messages of what `convert` has made."""


class Codecs:
    def __init__(self, workload: Workload, format: str, scratch: Path) -> None:
        import schemaduct

        self.workload, self.bare = workload, workload.messages(format)
        self.text = Path(f"{workload.stem}.proto").read_text() if format == "protobuf" else json.dumps(workload.schema)
        self.registry, subject = schemaduct.Registry(f"embedded:{scratch}/registry.db"), f"{workload.name}-{format}"
        schema = schemaduct.Schema(self.text, "protobuf" if format == "protobuf" else "avro")
        self.prefix = int(self.registry.register(subject, schema).id).to_bytes(5) + b"\0" * (format == "protobuf")
        self.frames = [self.prefix + message for message in self.bare]
        message = f"bench.{workload.schema['name']}" if format == "protobuf" else None
        self.serializer = schemaduct.Serializer(self.registry, subject, message=message)
        self.deserializer = schemaduct.Deserializer

    def named(self, name: str) -> Codec:
        return {"schemaduct": self.ours, "fastavro": self.fastavro, "Confluent": self.confluent, "upb": self.upb}[
            name
        ]()

    def columns(self, name: str, threads: int) -> Columns:
        return {"schemaduct": self.our_columns, "pyruhvro": self.pyruhvro, "ptars": self.ptars}[name](threads)

    def ours(self) -> Codec:
        decode, encode = self.deserializer(self.registry), self.serializer
        return Codec(
            self.workload,
            self.prefix,
            self.frames,
            lambda messages: (decode(message) for message in messages),
            lambda values: (encode(value) for value in values),
        )

    def fastavro(self) -> Codec:
        schema, read, write = avro_schema(self.workload), fastavro.schemaless_reader, fastavro.schemaless_writer

        def encode(values: list[Any]) -> Iterator[bytes]:
            for value in values:
                write(out := BytesIO(), schema, value)
                yield out.getvalue()

        return Codec(
            self.workload, b"", self.bare, lambda messages: (read(BytesIO(m), schema) for m in messages), encode
        )

    def confluent(self) -> Codec:
        client = SchemaRegistryClient.new_client({"url": "mock://"})
        decode, encode = AvroDeserializer(client), AvroSerializer(client, self.text)
        context = SerializationContext("bench", MessageField.VALUE)
        prefix = encode(next(iter(self.fastavro().decode(self.bare))), context)[:5]
        return Codec(
            self.workload,
            prefix,
            [prefix + message for message in self.bare],
            lambda messages: (decode(message, context) for message in messages),
            lambda values: (encode(value, context) for value in values),
        )

    def upb(self) -> Codec:
        generated = message_class(self.workload)
        parse = generated.FromString
        return Codec(
            self.workload,
            b"",
            self.bare,
            lambda messages: (MessageToDict(parse(message)) for message in messages),
            lambda values: (ParseDict(value, generated()).SerializeToString() for value in values),
        )

    def our_columns(self, threads: int) -> Columns:
        decode = self.deserializer(self.registry, threads=threads)
        return Columns(
            self.frames,
            lambda messages: pyarrow.table(decode.to_arrow(messages)),
            lambda table: [message and message[len(self.prefix) :] for message in self.serializer.from_arrow(table)],
        )

    def pyruhvro(self, threads: int) -> Columns:
        def convert(messages: list[bytes]) -> Any:
            if threads == 1:
                return [pyruhvro.deserialize_array(messages, self.text)]
            return pyruhvro.deserialize_array_threaded(messages, self.text, threads)

        def back(batches: Any) -> list[Any]:
            arrays = [array for batch in batches for array in pyruhvro.serialize_record_batch(batch, self.text, 1)]
            return [message for array in arrays for message in array.to_pylist()]

        return Columns(self.bare, convert, back)

    def ptars(self, _: int) -> Columns:
        descriptor = message_class(self.workload).DESCRIPTOR
        handler = ptars.HandlerPool([descriptor.file]).get_for_message(descriptor)
        return Columns(
            self.bare, handler.list_to_record_batch, lambda batch: handler.record_batch_to_array(batch).to_pylist()
        )
