"""The client of every kind of registry."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from datetime import timedelta
from typing import Any, Literal, Self
from urllib.parse import quote
from uuid import UUID

from ._arguments import as_schema
from ._errors import ConfigError, NotFoundError, SchemaError
from ._native import Client, after_fork_in_child, after_fork_in_parent, before_fork
from ._schemas import Format, Schema, SchemaVersion

DEFAULT_TIMEOUT = 30
# What the keys of Confluent's `SchemaRegistryClient` begin with.
CLIENT_KEYS = ("url", "basic.auth.", "bearer.auth.", "ssl.", "proxy", "timeout", "cache.", "max.retries", "retries.")

os.register_at_fork(before=before_fork, after_in_parent=after_fork_in_parent, after_in_child=after_fork_in_child)


class Registry:
    """A schema registry, with a cache of its schemas.

    `url` is `http(s)://...` for Confluent's API or Apicurio's, `glue://REGION/REGISTRY`, or `embedded:FILE`. The
    settings are those of a pipeline in snake case and without `registry.`, such as `auth_basic_username`,
    `tls_ca_cert`, `wire_format` and `limits_nesting`. An outage is waited out for `timeout` seconds: by default 30, and
    with `None` for ever.

    It connects when it is first needed in each process, so it may be shared by threads, forked and pickled. A pickle
    holds its credentials.
    """

    def __init__(self, url: str, **settings: object) -> None:
        if not isinstance(url, str):
            raise TypeError(f"expected a URL, found {type(url).__name__}; Registry.from_config takes a file or a dict")
        if file := url.startswith("embedded:") and url.removeprefix("embedded:"):
            url = f"embedded:{os.path.abspath(file)}"
        self.__setstate__(({"url": url, **settings}, None))

    @classmethod
    def from_config(cls, config: str | os.PathLike[str] | Mapping[str, object], **settings: object) -> Self:
        """The registry of a `client.properties` or kcat file, or of a dict for Confluent's `SchemaRegistryClient`."""
        registry = cls.__new__(cls)
        if isinstance(config, Mapping):
            if "url" in config and (unknown := [key for key in config if not key.startswith(CLIENT_KEYS)]):
                raise ConfigError(f"the configuration has unknown keys: {', '.join(map(repr, unknown))}")
            registry.__setstate__((settings, dict(config)))
        else:
            registry.__setstate__(({"config": os.path.abspath(config), **settings}, None))
        return registry

    def schema(self, id: int | UUID) -> Schema:
        """The schema of an ID, even if it is soft-deleted."""
        return self._client.schema(id)

    def referenced(self, subject: str, version: int) -> Schema:
        """The target of a reference, even if it is soft-deleted."""
        return self._client.referenced(subject, version)

    def version(self, subject: str, version: int | Literal["latest"] = "latest") -> SchemaVersion:
        """A version of a subject. The registry is asked each time which one is the latest."""
        return self._client.version(subject, str(version))

    def subjects(self) -> list[str]:
        """The subjects that are not deleted."""
        return self._client.subjects()

    def versions(self, subject: str) -> list[int]:
        """The versions of a subject that are not deleted, in rising order."""
        return self._client.versions(subject)

    def register(
        self, subject: str, schema: Schema | str, *, format: Format | None = None, normalize: bool = False
    ) -> SchemaVersion:
        """Adds a schema to a subject, or finds the version that already holds it. Text is Avro, or in `format`."""
        schema = as_schema(schema, format)
        if not normalize:
            return self._client.register(subject, schema)
        self._post(subject, "/versions", schema, normalize)
        return self.look_up(subject, schema, normalize=normalize)

    def look_up(
        self, subject: str, schema: Schema | str, *, format: Format | None = None, normalize: bool = False
    ) -> SchemaVersion:
        """The version of a subject that holds a schema. Text is Avro, or in `format`."""
        schema = as_schema(schema, format)
        if normalize or self._client.has_confluent_api():
            return self.version(subject, self._post(subject, "", schema, normalize)["version"])
        for number in reversed(self.versions(subject)):
            if content((found := self.version(subject, number)).schema) == content(schema):
                return found
        raise NotFoundError(f"no version of subject {subject!r} holds the schema")

    def associated_subject(self, topic: str, field: Literal["key", "value"] = "value") -> str | None:
        """The subject that Confluent's registry associates with a topic, in any cluster."""
        path = f"/associations/resources/-/{segment(topic)}?resourceType=topic&associationType={segment(field)}"
        try:
            found = json.loads(self._client.request(path, None)) if self._client.has_confluent_api() else []
        except NotFoundError:
            return None
        if len(found) > 1:
            raise ConfigError(f"the topic {topic!r} has {len(found)} associated subjects: name one in `subject`")
        return str(found[0]["subject"]) if found else None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._client.location!r})"

    def __getstate__(self) -> tuple[dict[str, object], dict[str, object] | None]:
        return self._arguments

    def __setstate__(self, arguments: tuple[dict[str, object], dict[str, object] | None]) -> None:
        settings, properties = self._arguments = arguments
        defaults = {} if "registry.timeout" in settings else {"timeout": DEFAULT_TIMEOUT}
        self._client = Client(texts({**defaults, **settings}), None if properties is None else texts(properties))

    def _post(self, subject: str, rest: str, schema: Schema, normalize: bool) -> Any:
        if not self._client.has_confluent_api():
            raise ConfigError("only a registry with Confluent's API can normalize a schema")
        # Servers from before Protobuf support refuse the other two fields.
        body: dict[str, object] = {"schema": schema.text}
        if schema.format != "avro":
            body["schemaType"] = schema.format.upper()
        if schema.references:
            body["references"] = [asdict(reference) for reference in schema.references]
        path = f"/subjects/{segment(subject)}{rest}?normalize={text(normalize)}"
        try:
            return json.loads(self._client.request(path, json.dumps(body)))
        except (NotFoundError, SchemaError) as error:
            raise type(error)(f"subject {subject!r}: {error}") from None


def segment(name: str) -> str:
    # However they are escaped, these would lead to another path.
    if name in ("", ".", ".."):
        raise ConfigError(f"{name!r} is not a valid name")
    return quote(name, safe="")


def content(schema: Schema) -> object:
    """What two texts of one schema have in common, however a registry has spaced them."""
    try:
        return schema.format, json.loads(schema.text)
    except ValueError:
        return schema.format, schema.text.split()


def texts(settings: Mapping[str, object]) -> dict[str, str]:
    return {name: text(value) for name, value in settings.items()}


def text(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case bytes():
            return value.decode()
        case timedelta():
            return str(value.total_seconds())
        case os.PathLike():
            return os.path.abspath(os.fsdecode(value))
        case list() | tuple():
            return ",".join(map(text, value))
    return str(value)
