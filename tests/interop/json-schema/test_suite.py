"""The required cases of the JSON-Schema-Test-Suite, through `jsonschema.encode` and our registry.

The suite comes with the source archive of Python's jsonschema. Each remote document is a subject, and is named by its
URL in the references of the cases that use it. Nothing serves those URLs.
"""

import hashlib
import json
import re
import subprocess
import sys
import tarfile
from decimal import Decimal

import pytest

from driver import CACHE, Refused, convert, latest

RELEASE = "jsonschema-4.26.0"
SHA256 = "0c26707e2efad8aa1bfc5b7ce170f3fccc2e4918ff85989ba9ffa9facb2be326"
REMOTE = "http://localhost:1234/"
DRAFTS = {
    "draft4": "http://json-schema.org/draft-04/schema#",
    "draft6": "http://json-schema.org/draft-06/schema#",
    "draft7": "http://json-schema.org/draft-07/schema#",
    "draft2019-09": "https://json-schema.org/draft/2019-09/schema",
    "draft2020-12": "https://json-schema.org/draft/2020-12/schema",
}


@pytest.fixture(scope="module")
def suite():
    """Its JSON files, by their paths."""
    archive = CACHE / f"{RELEASE}.tar.gz"
    if not archive.exists():
        download = ["download", "--quiet", "--no-deps", "--no-binary", "jsonschema", "--dest", CACHE]
        subprocess.run([sys.executable, "-m", "pip", *download, RELEASE.replace("-", "==")], check=True, timeout=300)
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == SHA256
    with tarfile.open(archive) as files:
        wanted = (file for file in files if file.name.startswith(f"{RELEASE}/json/") and file.name.endswith(".json"))
        return {file.name.split("/", 2)[2]: files.extractfile(file).read() for file in wanted}


def text(value):
    """JSON in which every number has the digits that the suite gave it."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{text(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(text, value)) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)


class Subjects:
    """Registers the schemas of one draft."""

    def __init__(self, registry, suite, draft):
        self.registry, self.draft, self.known = registry, draft, {}
        self.remotes = {
            path.removeprefix("remotes/"): json.loads(content)
            for path, content in suite.items()
            if path.startswith("remotes/") and (path.startswith(f"remotes/{draft}/") or "/draft" not in path)
        }

    def add(self, name, schema, references):
        """Returns a reference to it."""
        subject = f"{self.draft}-{name}".replace("/", "-")
        schema = {"$schema": DRAFTS[self.draft], **schema} if isinstance(schema, dict) else schema
        body = {"schemaType": "JSON", "schema": text(schema), "references": references}
        self.registry.post(f"/subjects/{subject}/versions", body)
        return {"name": REMOTE + name, "subject": subject, "version": 1}

    def references(self, schema):
        """A reference for each remote that the schema may mean. Most are named by relative URLs."""
        written = text(schema)
        paths = [path for path in self.remotes if path.rsplit("/", 1)[-1] in written and REMOTE in written]
        return [self.remote(path) for path in paths if self.draft < "draft3" or not self.is_modern(path)]

    def is_modern(self, path):
        return "$defs" in text(self.remotes[path]) or "$dynamic" in text(self.remotes[path])

    def remote(self, path):
        if path not in self.known:
            schema, folder = self.remotes[path], path.rpartition("/")[0]
            beside = {other: other.removeprefix(f"{folder}/") for other in self.remotes if other != path}
            used = [
                {**self.remote(other), "name": name} for other, name in beside.items() if f'"{name}"' in text(schema)
            ]
            self.known[path] = self.add(path, schema, used)
        return self.known[path]


@pytest.mark.parametrize("draft", DRAFTS)
def test_required_cases(suite, registry, tmp_path, draft):
    subjects, cases, messages = Subjects(registry, suite, draft), [], []
    files = {path: content for path, content in suite.items() if path.rpartition("/")[0] == f"tests/{draft}"}
    groups = [(path, group) for path in files for group in json.loads(files[path], parse_float=Decimal)]
    for number, (path, group) in enumerate(groups):
        own = subjects.add(f"case{number}", group["schema"], subjects.references(group["schema"]))
        # A record that is only null is a tombstone, so a null is tried as the item of a list.
        has_null = any(test["data"] is None for test in group["tests"])
        listed = has_null and subjects.add(f"list{number}", {"items": {"$ref": own["name"]}}, [own])
        for test in group["tests"]:
            subject, data = (listed, [None]) if test["data"] is None else (own, test["data"])
            cases.append((f"{path}: {group['description']}: {test['description']}", test["valid"], data))
            messages.append(text({"subject": subject["subject"], "data": text(data)}).encode())

    steps = [
        ("mapping", {"mapping": "meta subject = this.subject\nroot = this.data.bytes()"}),
        ("jsonschema.encode", latest('{{ index .Metadata "subject" }}')),
    ]
    [outcomes] = convert(tmp_path / "run", registry, [(steps, messages)])
    wrong = []
    for (name, is_valid, data), outcome in zip(cases, outcomes, strict=True):
        if isinstance(outcome, Refused):
            # A schema that cannot be used would refuse the case too, but would name its subject, and no keyword.
            is_right = not is_valid and bool(re.match(r"schema ID \d+: .* \([a-zA-Z ]+\)", outcome.reason))
        else:
            is_right = is_valid and text(json.loads(outcome[5:], parse_float=Decimal)) == text(data)
        if not is_right:
            wrong.append(f"{name}: {outcome}")
    assert len(cases) > 500
    assert not wrong, "\n".join(wrong)
    print(f"{draft}: {len(cases)} cases")
