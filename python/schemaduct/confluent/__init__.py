"""Confluent's Avro and JSON Schema classes, on schemaduct's codecs.

They take the same arguments and the same ``SchemaRegistryClient``, so only the import changes::

    from schemaduct.confluent import AvroDeserializer, AvroSerializer

A setting that they do not honour raises ``ValueError``, and a value or message that does not fit raises Confluent's
``SerializationError``.
"""

from ._deserializers import AvroDeserializer, JSONDeserializer
from ._serializers import AvroSerializer, JSONSerializer

__all__ = ["AvroDeserializer", "AvroSerializer", "JSONDeserializer", "JSONSerializer"]
