"""Random Avro schemas and later versions of them.

A type is a dict, or a list for a union. A named type that is used twice is one object, so a change reaches every use.
"""

import copy
import itertools
import json

PRIMITIVES = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"]
LOGICAL = [
    {"type": "int", "logicalType": "date"},
    {"type": "int", "logicalType": "time-millis"},
    {"type": "long", "logicalType": "time-micros"},
    *(
        {"type": "long", "logicalType": f"{local}timestamp-{unit}"}
        for local in ("", "local-")
        for unit in ("millis", "micros", "nanos")
    ),
    {"type": "string", "logicalType": "uuid"},
    {"type": "bytes", "logicalType": "big-decimal"},
    {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 9},
    {"type": "bytes", "logicalType": "decimal", "precision": 4},
    {"type": "long", "logicalType": "unheard-of"},
]
FIXED = [
    {"size": 0},
    {"size": 3},
    {"size": 16, "logicalType": "uuid"},
    {"size": 12, "logicalType": "duration"},
    {"size": 9, "logicalType": "decimal", "precision": 20, "scale": 20},
]
PROMOTIONS = {
    "int": ["long", "float", "double"],
    "long": ["float", "double"],
    "float": ["double"],
    "string": ["bytes"],
    "bytes": ["string"],
}
DEFAULTS = [
    ({"type": "long"}, -(2**63)),
    ({"type": "float"}, 0.1),
    ({"type": "double"}, 3),
    ({"type": "string"}, 'é"\n'),
    ({"type": "bytes"}, "\x00\xff"),
    ({"type": "int", "logicalType": "date"}, 20000),
    ({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}, "\xfb."),
    ([{"type": "null"}, {"type": "string"}], None),
    ([{"type": "long"}, {"type": "int"}], 5),
    ({"type": "array", "items": {"type": "boolean"}}, [True, False]),
    ({"type": "map", "values": {"type": "int"}}, {"k": 1}),
    ({"type": "enum", "name": "added.Suit", "symbols": ["A", "B"]}, "B"),
    ({"type": "fixed", "name": "added.Pair", "size": 2}, "\x80a"),
    ({"type": "record", "name": "added.Point", "fields": [{"name": "x", "type": {"type": "int"}, "default": 7}]}, {}),
]


def text(schema):
    """The schema's JSON, with each named type defined where it is first used."""
    defined = set()

    def tree(node):
        if isinstance(node, list):
            return [tree(branch) for branch in node]
        if node.keys() == {"type"}:
            return node["type"]
        if "name" in node:
            if node["name"] in defined:
                return node["name"]
            defined.add(node["name"])
        inner = {key: tree(node[key]) for key in ("items", "values") if key in node}
        if "fields" in node:
            inner["fields"] = [{**field, "type": tree(field["type"])} for field in node["fields"]]
        return node | inner

    return json.dumps(tree(schema))


def union(branches):
    """A valid union: flat, and with no branch name twice."""
    flat = [each for branch in branches for each in (branch if isinstance(branch, list) else [branch])]
    return list({branch.get("name", branch["type"]): branch for branch in flat}.values())


class Generator:
    def __init__(self, random):
        self.random, self.numbers, self.complete = random, itertools.count(), []

    def schema(self):
        self.complete = []
        return self.record(0) if self.random.random() < 0.8 else self.any(1)

    def evolved(self, schema):
        """A copy with a few changes, which may or may not be compatible."""
        self.complete, root = [], {"type": copy.deepcopy(schema)}
        for _ in range(self.random.randint(1, 4)):
            holder, key = self.random.choice(list(places(root, "type", set())))
            holder[key] = self.changed(holder[key])
            if isinstance(holder, list):
                holder[:] = union(holder)
        # Of several promotions Java takes the first, and we take one that is exact. In this order they are the same.
        for holder, key in list(places(root, "type", set())):
            if isinstance(holder[key], list):
                holder[key].sort(key=lambda branch: {"double": 1, "float": 2}.get(branch["type"], 0))
        return root["type"]

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def named(self, kind, **attributes):
        return {"type": kind, "name": self.name(self.random.choice(["a.N", "a.b.N", "c.N"])), **attributes}

    def record(self, depth):
        record = self.named("record")
        types = [self.any(depth + 1) for _ in range(self.random.randint(depth == 0, 7 - 2 * depth))]
        if self.random.random() < 0.15:
            types.append(self.random.choice([[{"type": "null"}, record], {"type": "array", "items": record}]))
        record["fields"] = [{"name": self.name("f"), "type": each} for each in types]
        return record

    def any(self, depth):
        random = self.random
        match random.randrange(13 if depth < 3 else 7):
            case 0 | 1 | 2:
                return {"type": random.choice(PRIMITIVES)}
            case 3 | 4:
                return dict(random.choice(LOGICAL))
            case 5:
                node = self.named("fixed", **random.choice(FIXED))
            case 6:
                node = self.named("enum", symbols=[f"S{n}" for n in range(random.randint(1, 4))])
            case 7:
                return {"type": "array", "items": self.any(depth + 1)}
            case 8:
                return {"type": "map", "values": self.any(depth + 1)}
            case 9:
                return union(random.sample([{"type": "null"}, self.any(depth + 1)], 2))
            case 10:
                return union(self.any(depth + 1) for _ in range(random.randint(1, 6)))
            case 11 if self.complete:
                return random.choice(self.complete)
            case _:
                node = self.record(depth)
        self.complete.append(node)
        return node

    def changed(self, node):
        random = self.random
        if isinstance(node, list):
            kept = random.sample(node, max(1, len(node) - random.randrange(2)))
            kept = random.choice([kept, kept[:1], union([*kept, self.other(kept)])])
            # Java would promote one logical type to another, which we refuse.
            kept = union(kept + [branch for branch in node if "logicalType" in branch and "name" not in branch])
            return kept[0] if len(kept) == 1 else kept
        if random.random() < 0.15:
            return union(random.sample([node, self.other([node])], 2))
        if "name" in node and random.random() < 0.2:
            self.rename(node, self.name("moved.N"))
        elif node["type"] == "record":
            self.change_fields(node["fields"])
        elif node["type"] == "enum":
            symbols = node["symbols"] + [self.name("T")]
            node["symbols"] = random.sample(symbols, len(symbols) - random.randrange(2))
            node.pop("default", None)
            if random.random() < 0.5:
                node["default"] = random.choice(node["symbols"])
        elif "logicalType" in node:
            pass
        elif node["type"] == "fixed":
            node["size"] += 1
        elif node["type"] in PROMOTIONS and random.random() < 0.8:
            return {"type": random.choice(PROMOTIONS[node["type"]])}
        elif node["type"] in PRIMITIVES:
            return {"type": random.choice(PRIMITIVES)}
        return node

    def other(self, branches):
        """A primitive type that none of `branches` is."""
        free = [name for name in PRIMITIVES if all(branch["type"] != name for branch in branches)]
        return {"type": self.random.choice(free or ["null"])}

    def change_fields(self, fields):
        random = self.random
        match random.randrange(6):
            case 0:
                random.shuffle(fields)
            case 1 if fields:
                fields.pop(random.randrange(len(fields)))
            case 2 if fields:
                self.rename(random.choice(fields), self.name("g"))
            case 3 if random.random() < 0.5:
                fields.append({"name": self.name("g"), "type": self.any(2)})
            case _:
                kind, default = random.choice(DEFAULTS)
                field = {"name": self.name("g"), "type": kind, "default": default}
                fields.insert(random.randint(0, len(fields)), field)

    def rename(self, node, name):
        if self.random.random() < 0.8:
            node.setdefault("aliases", []).append(node["name"])
        node["name"] = name


def places(holder, key, seen):
    """Where each type is held, leaving out the fields with a default, which has to fit its type."""
    yield holder, key
    node = holder[key]
    if id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, list):
        inner = [(node, index) for index in range(len(node))]
    else:
        inner = [(node, key) for key in ("items", "values") if key in node]
        inner += [(field, "type") for field in node.get("fields", []) if "default" not in field]
    for place in inner:
        yield from places(*place, seen)
