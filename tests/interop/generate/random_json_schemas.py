"""Random JSON Schemas of draft 2020-12, each of which some value satisfies."""

FORMATS = ["date", "date-time", "time", "email", "ipv4", "ipv6", "uuid", "hostname", "uri", "json-pointer", "regex"]
STRINGS = [
    {"pattern": r"^[A-Z]{3}-\d{4,6}$"},
    {"pattern": r"^(?=.*[A-Z])(?=.*\d)(?!.*\s).{8,20}$"},
    {"pattern": r"^[a-f0-9]+$", "minLength": 40, "maxLength": 40},
    {"pattern": r"^(ab|cd)*é?\.\w+$", "maxLength": 5},
    {"pattern": r"^(\d)x\1$"},
    {"pattern": "^[α-ω]{2}$"},
    {"allOf": [{"pattern": "^x"}, {"pattern": "9$"}]},
    {"minLength": 70},
    {"maxLength": 2},
    {"not": {"maxLength": 0}},
]
NUMBERS = [
    {"type": "number", "exclusiveMinimum": 0.001, "exclusiveMaximum": 0.002},
    {"type": "number", "multipleOf": 0.25, "maximum": -3},
    {"type": "number", "maximum": 1.7976931348623157e308},
    {"type": "integer", "minimum": 2**70, "maximum": 2**70 + 1},
    {"type": "integer", "exclusiveMinimum": 2.5, "exclusiveMaximum": 4},
    {"type": "integer", "allOf": [{"multipleOf": 6}, {"multipleOf": 2.5}], "minimum": 1},
    {"type": "integer", "not": {"multipleOf": 2}},
]
NAMES = ["id", "email", "name", "city", "price", "created_at", "a b", 'q"', "x", "y", "tags", "count"]
DEFINITIONS = {
    "tree": {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}},
    "sum": {
        "oneOf": [
            {"type": "number"},
            {"type": "array", "minItems": 3, "items": {"$ref": "#/$defs/sum"}},
            {"type": "object", "required": ["l", "r"], "additionalProperties": {"$ref": "#/$defs/sum"}},
        ]
    },
}


def schema(random):
    draft = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": draft, "$defs": DEFINITIONS, **record(random, 0)}


def record(random, depth):
    names = random.sample(NAMES, random.randint(2, 6))
    node = {"type": "object", "properties": {name: anything(random, depth + 1) for name in names}}
    first, second = names[:2]
    return node | random.choice(
        [
            {"required": names, "additionalProperties": False},
            {"required": [first], "maxProperties": 2},
            {"minProperties": len(names) + 2, "additionalProperties": {"type": "integer"}},
            {"oneOf": [{"required": [first]}, {"required": [second]}]},
            {"dependentRequired": {first: [second, "extra"]}},
            {"dependentSchemas": {first: {"required": ["extra"], "properties": {"extra": {"const": 1}}}}},
            {"not": {"required": [first]}, "unevaluatedProperties": False},
            {"required": ["kind"], "allOf": [{"properties": {"kind": {"enum": list("abcd")}}}, *map(case, "abc")]},
        ]
    )


def case(kind):
    then = {"required": [kind], "properties": {kind: {"type": "integer", "minimum": 10**6}}}
    return {"if": {"properties": {"kind": {"const": kind}}}, "then": then, "else": {"not": {"required": [kind]}}}


def anything(random, depth):
    match random.randrange(14 if depth < 3 else 7):
        case 0:
            return {"type": "string", "format": random.choice(FORMATS)}
        case 1:
            return {"type": "string", **random.choice(STRINGS)}
        case 2:
            return random.choice(NUMBERS)
        case 3:
            return {"type": random.sample(["null", "boolean", "integer", "number", "string", "array", "object"], 2)}
        case 4:
            return random.choice(
                [True, {"enum": [1, "a", None, [1.5]]}, {"const": {"a": 1}}, {"not": {"type": "string"}}]
            )
        case 5:
            return {"$ref": f"#/$defs/{random.choice(list(DEFINITIONS))}"}
        case 6:
            return {
                "type": "array",
                "uniqueItems": True,
                "minItems": 5,
                "items": {"type": "integer", "maximum": 5, "minimum": 1},
            }
        case 7:
            return {"type": "array", "items": anything(random, depth + 1), "minItems": random.randint(0, 4)}
        case 8:
            return {"type": "array", "prefixItems": [anything(random, depth + 1), {"type": "boolean"}], "items": False}
        case 9:
            return {"type": "array", "items": {"type": "integer"}, "contains": {"const": -7}, "minContains": 2}
        case 10:
            return {"anyOf": [anything(random, depth + 1), False, anything(random, depth + 1)]}
        case 11:
            members = {"^x-[a-z]{2,4}$": anything(random, depth + 1)}
            return {"type": "object", "patternProperties": members, "additionalProperties": False, "minProperties": 1}
        case 12:
            return {"type": "object", "propertyNames": {"pattern": "^[A-Z]{2}$"}, "minProperties": 3}
    return record(random, depth)
