"""Seeded data. For each workload NAME, the data folder has its schemas and files of length-prefixed messages:

NAME.avsc, NAME.proto, NAME.desc   the schemas, and a FileDescriptorSet
NAME.avro, NAME.protobuf           bare messages
NAME.avro-json                     plain JSON: unions bare, timestamps as integers, decimals as text
NAME.wrapped-json                  Avro's own JSON encoding, the only one that Java reads
NAME.protobuf-json                 canonical proto3 JSON
"""

from . import tuned, untuned
from .model import Workload

TUNED = tuned.WORKLOADS
UNTUNED = untuned.WORKLOADS
INTERLEAVED = TUNED[:2]
"""These also have many schemas that differ only in name, so that their messages fit them all."""
ALL: dict[str, Workload] = {workload.name: workload for workload in [*TUNED, *UNTUNED, tuned.LARGE]}
