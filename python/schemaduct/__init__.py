"""Exact, fast serializers for the Avro, Protobuf and JSON Schema messages of a schema registry.

registry = schemaduct.Registry("http://localhost:8081")
encode = schemaduct.Serializer(registry, "orders-value")
decode = schemaduct.Deserializer(registry)
assert decode(encode(order)) == order
"""

from ._deserializer import Deserializer, Table
from ._errors import (
    ConfigError,
    DecodeError,
    EncodeError,
    Error,
    NotFoundError,
    RegistryError,
    SchemaError,
    UnavailableError,
)
from ._kafka import Context
from ._native import VERSION
from ._registry import Registry
from ._schemas import Format, GlobalId, Reference, Schema, SchemaSource, SchemaVersion
from ._serializer import Serializer
from ._values import NanoDatetime

__version__ = VERSION
__all__ = [
    "ConfigError",
    "Context",
    "DecodeError",
    "Deserializer",
    "EncodeError",
    "Error",
    "Format",
    "GlobalId",
    "NanoDatetime",
    "NotFoundError",
    "Reference",
    "Registry",
    "RegistryError",
    "Schema",
    "SchemaError",
    "SchemaSource",
    "SchemaVersion",
    "Serializer",
    "Table",
    "UnavailableError",
]

# Tracebacks and pickles name a class by its module, which should be the one that users import.
for _public in map(globals().get, __all__):
    if isinstance(_public, type):
        _public.__module__ = __name__
