"""Pipelines whose decoder can skip fields, as a multiple of the CPU time of decoding whole records to JSON."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

from . import build
from .check import Mismatch
from .commands import costs
from .jobs import Job
from .report import at_most, nanoseconds
from .session import Session
from .workloads import ALL

ROUNDS = 5
REPEATS = {"order": 300, "wide": 300, "cdc": 400}
PAIRS = {
    "order": {
        "first": ("order_id", "sequence"),
        "last": ("coupon", "note"),
        "nested": ("customer.id", "customer.address.city"),
    },
    "wide": {"first": ("col_string_000", "col_long_001"), "last": ("col_int_098", "col_double_099")},
    "cdc": {
        "first": ("before.id", "before.account"),
        "last": ("op", "seen_at"),
        "nested": ("after.amount", "source.lsn"),
    },
}
"""Two scalar fields, by where they lie in the record."""
IDS = {"order": "customer.id", "wide": "col_long_021", "cdc": "source.lsn"}
"""A number that is never null, and that few records share."""

Record = dict[str, Any]


@dataclass(frozen=True)
class Case:
    name: str
    change: Callable[[Job, list[Record]], list[Record]]
    """Turns the direct job into this one. It is given what the direct job writes, and gives what this one must."""
    target: float | None = None


def at(record: Any, path: str) -> Any:
    for key in path.split("."):
        record = (record or {}).get(key)
    return record


def mapping(pair: tuple[str, str], job: Job, records: list[Record]) -> list[Record]:
    job.processors.append(("mapping", {"mapping": f"root.a = this.{pair[0]}\nroot.b = this.{pair[1]}"}))
    return [{"a": at(record, pair[0]), "b": at(record, pair[1])} for record in records]


def query(pair: tuple[str, str], job: Job, records: list[Record]) -> list[Record]:
    values = [[at(record, path) for path in pair] for record in records]
    wanted = next(both for both in values if None not in both)
    tests = (
        f"this.{path} != {json.dumps(value, ensure_ascii=False)}" for path, value in zip(pair, wanted, strict=True)
    )
    job.processors.append(("mapping", {"mapping": f"root = if {' || '.join(tests)} {{ deleted() }}"}))
    return [record for record, both in zip(records, values, strict=True) if both == wanted]


def condition(operator: str, job: Job, records: list[Record]) -> list[Record]:
    path = IDS[job.workload.name]
    wanted = at(records[0], path)
    job.conditions[len(job.processors)] = f"{{{{ {operator} .Payload.After.{path} {wanted} }}}}"
    job.processors.append(("filter", {}))
    return [record for record in records if (at(record, path) == wanted) == (operator == "ne")]


def template(job: Job, records: list[Record]) -> list[Record]:
    value = f"{{{{ .Payload.After.{IDS[job.workload.name]} }}}}"
    job.processors.append(("field.set", {"field": ".Key", "value": value}))
    return records


def exclude(job: Job, records: list[Record]) -> list[Record]:
    fields = job.workload.schema["fields"]
    names = [field["name"] for start in (1, 7) for field in fields[start::10]]
    job.processors.append(("field.exclude", {"fields": ",".join(f".Payload.After.{name}" for name in names)}))
    return [{name: value for name, value in record.items() if name not in names} for record in records]


def field_steps(job: Job, records: list[Record]) -> list[Record]:
    first, second = (field["name"] for field in job.workload.schema["fields"][:2])
    job.conditions[len(job.processors)] = f"{{{{ ne .Payload.After.{IDS[job.workload.name]} -1 }}}}"
    job.processors += [
        ("field.set", {"field": ".Payload.After.checked", "value": "yes"}),
        ("field.rename", {"mapping": f".Payload.After.{first}:name"}),
        ("field.exclude", {"fields": f".Payload.After.{second}"}),
    ]
    return [
        {"name" if name == first else name: value for name, value in record.items() if name != second}
        | {"checked": "yes"}
        for record in records
    ]


def cases(workload: str) -> Iterator[Case]:
    for (kind, change), (place, pair) in product((("mapping", mapping), ("query", query)), PAIRS[workload].items()):
        yield Case(f"a {kind} on two fields, {place}", partial(change, pair), 0.5)
    yield Case("`filter` that drops nearly all", partial(condition, "ne"))
    yield Case("`filter` that keeps nearly all", partial(condition, "eq"))
    yield Case("`field.set` of the key from a field", template)
    yield Case("a condition and three `field.*` steps", field_steps, 2)
    if workload == "wide":
        yield Case("`field.exclude` of 20 fields", exclude, 1)


def prepare(_: Session) -> None:
    build.product()


def run(session: Session) -> None:
    prepare(session)
    columns = {"Steps behind the decoder": 38, "Workload": 8, "Avro": 14, "Protobuf": 14, "Target": 0}
    table = session.report.table("CPU time a record, and as a multiple of decoding to JSON", columns)
    for workload in REPEATS:
        chosen = [case for case in cases(workload) if session.wants(case.name, workload)]
        results = [measure(session, workload, format, chosen) for format in ("avro", "protobuf") if chosen]
        for case, *both in zip(chosen, *results, strict=True):
            cells = (f"{nanoseconds(time)} ns, {multiple:.2f}x" for time, multiple in both)
            verdict = at_most(max(multiple for _, multiple in both), case.target) if case.target else ""
            table.add(case.name, workload, *cells, verdict)


def measure(session: Session, workload: str, format: str, chosen: list[Case]) -> list[tuple[float, float]]:
    """The nanoseconds and the multiple of each case. All read the same file, and are checked on a short one."""
    direct = Job(ALL[workload], format, "decode", session.scratch, REPEATS[workload]).write()
    records = written(Job(ALL[workload], format, "decode", session.scratch))
    commands = {"direct": direct.command()}
    for case in chosen:
        job = Job(ALL[workload], format, "decode", session.scratch)
        if case.change(job, records) != written(job):
            raise Mismatch(f"{case.name}: {format} {workload} gives other records than whole decoding does")
        commands[case.name] = job.command(input=direct.input)
        if session.perf:
            commands[case.name].profile(f"{case.name}: {format} {workload}")
    cost = costs(session, commands, ROUNDS)
    direct.remove()
    return [(cost[case.name].cpu * 1e9 / direct.count, cost[case.name].cpu / cost["direct"].cpu) for case in chosen]


def written(job: Job) -> list[Record]:
    return [json.loads(line) for line in job.write().command().stdout().splitlines()]
