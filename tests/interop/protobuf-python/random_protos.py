"""Random .proto files in proto2, proto3 and edition 2023, and random messages of theirs."""

import itertools
import math
import struct

from google.protobuf.descriptor import FieldDescriptor as Field

KEYS = ["int32", "int64", "uint32", "uint64", "sint32", "sint64", "fixed32", "fixed64", "sfixed32", "sfixed64"]
KEYS += ["bool", "string"]
SCALARS = [*KEYS, "float", "double", "bytes"]
WELL_KNOWN = ["Timestamp", "Duration", "FieldMask", "Struct", "Empty", "Int64Value", "FloatValue", "BytesValue"]
IMPORTS = ["timestamp", "duration", "field_mask", "struct", "empty", "wrappers"]
SYNTAXES = {"proto2": 'syntax = "proto2";', "proto3": 'syntax = "proto3";', "edition": 'edition = "2023";'}
RANGES = {
    Field.CPPTYPE_INT32: (-(2**31), 2**31 - 1),
    Field.CPPTYPE_INT64: (-(2**63), 2**63 - 1),
    Field.CPPTYPE_UINT32: (0, 2**32 - 1),
    Field.CPPTYPE_UINT64: (0, 2**64 - 1),
}
MESSAGES = ["M0", "M1", "M2"]
DEEPEST = 3


class File:
    """Its first message is the root. Field number 999 is never declared."""

    def __init__(self, random, package):
        self.random, self.syntax, self.names = random, random.choice(list(SYNTAXES)), itertools.count()
        lines = [SYNTAXES[self.syntax], f"package {package};"]
        lines += [f'import "google/protobuf/{name}.proto";' for name in IMPORTS]
        lines += [f"message {name} {{\n{self.body()}\n}}" for name in MESSAGES]
        closed = "option features.enum_type = CLOSED;" if self.syntax == "edition" else ""
        lines += ["enum E0 { E0_A = 0; E0_B = 1; E0_C = -5; }", f"enum E1 {{ {closed} E1_A = 0; E1_B = 2147483647; }}"]
        self.text = "\n".join(lines)

    def body(self):
        numbers = iter(self.random.sample([*range(1, 40), 2047, 2048, 2**29 - 1], 40))
        return "\n".join(self.member(numbers) for _ in range(self.random.randint(2, 9)))

    def member(self, numbers):
        random = self.random
        match random.randrange(10):
            case 0:
                return f"map<{random.choice(KEYS)}, {self.type()}> {self.name(numbers)};"
            case 1:
                fields = " ".join(f"{self.type()} {self.name(numbers)};" for _ in range(random.randint(1, 3)))
                return f"oneof choice_{next(self.names)} {{ {fields} }}"
            case 2 if self.syntax == "proto2":
                label, inner = random.choice(["optional", "repeated"]), f"optional {self.type()} inner = 1;"
                return f"{label} group G{next(self.names)} = {next(numbers)} {{ {inner} }}"
            case 2 if self.syntax == "edition":
                label, kind = random.choice(["", "repeated"]), random.choice(MESSAGES)
                return f"{label} {kind} {self.name(numbers)} [features.message_encoding = DELIMITED];"
            case 3 | 4:
                kind = self.type()
                packing = {"proto2": "packed = true", "proto3": "packed = false"}
                option = packing.get(self.syntax, "features.repeated_field_encoding = EXPANDED")
                is_packable = kind in [*SCALARS, "E0", "E1"] and kind not in ("string", "bytes")
                return f"repeated {kind} {self.name(numbers)}{self.maybe(option, is_packable)};"
        kind = self.type()
        label = {"proto2": "optional", "proto3": random.choice(["", "optional"]), "edition": ""}[self.syntax]
        option = self.maybe("features.field_presence = IMPLICIT", self.syntax == "edition" and kind in [*SCALARS, "E0"])
        return f"{label} {kind} {self.name(numbers)}{option};"

    def maybe(self, option, is_allowed):
        return f" [{option}]" if is_allowed and self.random.random() < 0.5 else ""

    def name(self, numbers):
        return f"some_field{next(self.names)} = {next(numbers)}"

    def type(self):
        well_known = [f"google.protobuf.{name}" for name in WELL_KNOWN]
        return self.random.choice(self.random.choice([SCALARS, SCALARS, [*MESSAGES, "E0", "E1"], well_known]))


def is_map(field):
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def fill(message, random, depth=0):
    match message.DESCRIPTOR.name:
        case "Timestamp":
            message.seconds, message.nanos = random.randint(-62135596800, 253402300799), nanos(random)
        case "Duration":
            message.FromNanoseconds(
                random.choice([-1, 1]) * (random.getrandbits(random.randrange(38)) * 10**9 + nanos(random))
            )
        case "FieldMask":
            message.paths.extend(random.sample(["a", "long_name", "b.inner_part"], random.randrange(3)))
        case "Struct":
            message.update({text(random): random.choice([None, 1.5, "x", [True, {"k": []}]]) for _ in range(2)})
        case _ if depth <= DEEPEST:
            for field in message.DESCRIPTOR.fields:
                if random.random() < 0.7:
                    fill_field(message, field, random, depth + 1)
    message.SetInParent()
    return message


def fill_field(message, field, random, depth):
    target, count = getattr(message, field.name), random.randrange(4)
    if is_map(field):
        key, value = field.message_type.fields
        for each in (scalar(key, random) for _ in range(count)):
            if value.message_type:
                target[each].Clear()
                fill(target[each], random, depth)
            else:
                target[each] = scalar(value, random)
    elif field.is_repeated and field.message_type:
        for _ in range(count):
            fill(target.add(), random, depth)
    elif field.is_repeated:
        target.extend(scalar(field, random) for _ in range(count * count))
    elif field.message_type:
        fill(target, random, depth)
    else:
        setattr(message, field.name, scalar(field, random))


def scalar(field, random):
    if field.cpp_type in RANGES:
        least, most = RANGES[field.cpp_type]
        return random.choice(
            [least, most, 0, *[random.randint(least, most) >> random.randrange(most.bit_length())] * 5]
        )
    if field.enum_type:
        undeclared = [] if field.enum_type.is_closed else [77]
        return random.choice([*field.enum_type.values_by_number, *undeclared])
    match field.type:
        case Field.TYPE_BOOL:
            return random.random() < 0.5
        case Field.TYPE_STRING:
            return text(random)
        case Field.TYPE_BYTES:
            return random.randbytes(random.randrange(1 << random.randrange(9)))
    code = "f" if field.type == Field.TYPE_FLOAT else "d"
    [value] = struct.unpack(code, random.randbytes(struct.calcsize(code)))
    # JSON has one NaN.
    value = math.nan if math.isnan(value) else value
    return random.choice([value, value, value, 0.0, -0.0, 0.1, 3.0, math.nan, math.inf, -math.inf])


def nanos(random):
    unit = random.choice([1, 10**3, 10**6, 10**9])
    return random.randrange(10**9) // unit * unit


def text(random):
    return "".join(random.choices('az09 "\\/\n\t\0\x7fé\u2028漢😀', k=random.randrange(1 << random.randrange(7))))
