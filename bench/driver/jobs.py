"""A stream of records to convert, and the pipeline that does it."""

import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import build
from .commands import Command
from .framing import FRAMINGS, header
from .server import filled
from .workloads.model import Workload

SUBJECT = "s1"
"""The workload's subject."""

Settings = dict[str, str]


@dataclass
class Job:
    """It starts as the direct path, between frames and JSON lines. Change its fields to make it another."""

    workload: Workload
    format: str
    direction: str
    """`decode` or `encode`."""
    scratch: Path
    repeats: int = 1
    """How often the input holds `records`."""
    records: list[bytes] = field(init=False)
    schemas: list[tuple[str, str]] = field(init=False)
    """The registry's content, as format and text."""
    source: Settings = field(init=False)
    processors: list[tuple[str, Settings]] = field(init=False)
    destination: Settings = field(init=False)
    pipeline: dict[str, Any] = field(default_factory=dict)
    """Further keys of the pipeline."""
    conditions: dict[int, str] = field(default_factory=dict)
    """By the position of the processor."""
    delivered: float = 1
    """The share of the records that reach the destination."""
    arguments: Callable[[Path], Sequence[str | Path]] | None = None
    """For an input file, the arguments of a command other than `run`."""

    def __post_init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=self.scratch))
        self.input, self.output = self.folder / "input", self.folder / "output"
        decodes = self.direction == "decode"
        self.records = self.frames() if decodes else self.workload.messages(f"{self.format}-json")
        self.schemas = [self.schema(self.workload.stem)]
        self.source = {"framing": "length-prefixed" if decodes else "lines"}
        self.processors = [(f"{self.format}.decode", {}) if decodes else self.encoder()]
        self.destination = {"framing": "lines" if decodes else "length-prefixed", "sdk.record.format": "payload"}

    @property
    def count(self) -> int:
        return len(self.records) * self.repeats

    @property
    def message(self) -> str:
        return f"bench.{self.workload.schema['name']}"

    @property
    def settings(self) -> Settings:
        """Those of the last processor."""
        return self.processors[-1][1]

    def schema(self, stem: str) -> tuple[str, str]:
        return self.format, Path(stem).with_suffix(".avsc" if self.format == "avro" else ".proto").read_text()

    def encoder(self) -> tuple[str, Settings]:
        settings = {"schema.strategy": "preRegistered", "schema.preRegistered.subject": SUBJECT}
        message = {"message": self.message} if self.format == "protobuf" else {}
        return f"{self.format}.encode", settings | message

    def frames(self) -> list[bytes]:
        return [header(self.format) + message for message in self.workload.messages(self.format)]

    def write(self) -> "Job":
        """Writes the input file and the registry."""
        block = FRAMINGS[self.source["framing"]].join(self.records)
        with self.input.open("wb") as file:
            file.writelines([block] * self.repeats)
        self.registry = filled(self.schemas, self.folder)
        return self

    def command(self, to_file: bool = False, input: Path | None = None) -> Command:
        input = input or self.input
        arguments = self.arguments(input) if self.arguments else ["run", self.pipeline_file(input, to_file), "--drain"]
        return Command([*build.product(), *arguments, "--registry", f"embedded:{self.registry}"], [self.output])

    def pipeline_file(self, input: Path, to_file: bool) -> Path:
        source = {"path": str(input), "follow": "false"} | self.source
        destination = {"path": str(self.output) if to_file else "-"} | self.destination
        connectors = [
            {"id": kind, "type": kind, "plugin": "builtin:file", "settings": settings}
            for kind, settings in {"source": source, "destination": destination}.items()
        ]
        processors = [
            {"id": f"p{n}", "plugin": name, "settings": settings, "condition": self.conditions.get(n, "")}
            for n, (name, settings) in enumerate(self.processors)
        ]
        pipeline = {"id": "bench", "status": "running", "connectors": connectors, "processors": processors}
        with tempfile.NamedTemporaryFile("w", suffix=".yaml", dir=self.folder, delete=False) as file:
            json.dump({"version": "2.2", "pipelines": [pipeline | self.pipeline]}, file)
        return Path(file.name)

    def remove(self) -> None:
        """Frees the memory that the large files take."""
        self.input.unlink()
        self.output.unlink(missing_ok=True)
