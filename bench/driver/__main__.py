"""Measures schemaduct against its peers and its targets. See docs/performance.md."""

import argparse
import tempfile
from pathlib import Path

from . import (
    arrow,
    benthos,
    bridge,
    conduit,
    features,
    json_schema,
    kafka,
    lake,
    library,
    machine,
    mappings,
    mirror,
    process,
    python,
    registry,
    search,
    skips,
)
from .report import replace
from .session import Session
from .workloads.generate import generate

SECTIONS = {
    "library": library,
    "json-schema": json_schema,
    "process": process,
    "benthos": benthos,
    "features": features,
    "registry": registry,
    "mappings": mappings,
    "skips": skips,
    "kafka": kafka,
    "search": search,
    "mirror": mirror,
    "grpc": bridge,
    "conduit": conduit,
    "python": python,
    "arrow": arrow,
    "lake": lake,
}
"""Each has `prepare(session)`, which builds, and `run(session)`."""


def main() -> None:
    parser = argparse.ArgumentParser("bench/run", description=__doc__)
    parser.add_argument("section", nargs="?", default="all", choices=["all", *SECTIONS])
    parser.add_argument("filters", nargs="*", metavar="FILTER", help="regular expressions that a row must all match")
    parser.add_argument("--build", action="store_true", help="install, generate and build, but measure nothing")
    parser.add_argument("--rust", action="store_true", help="leave out the Go and Java peers")
    parser.add_argument("--rounds", type=int, help="how often each program is timed")
    parser.add_argument("--perf", action="store_true", help="profile our side of each row, into target/bench/perf.data")
    parser.add_argument("--write", action="store_true", help="put the results into docs/performance.md")
    options = parser.parse_intermixed_args()
    if options.write and (options.filters or options.rust or options.perf or options.build):
        parser.error("--write takes whole sections")

    generate()
    for name in SECTIONS if options.section == "all" else [options.section]:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
            session = Session(options.filters, options.rounds, options.rust, options.perf, Path(scratch))
            (SECTIONS[name].prepare if options.build else SECTIONS[name].run)(session)
        print(*session.report.notes, sep="\n")
        if session.report.failures:
            raise SystemExit("\n".join(session.report.failures))
        if options.write:
            session.report.write(name)
            replace("machine", machine.describe())


main()
