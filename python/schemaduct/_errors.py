"""The exceptions. The native module raises them too."""

import re
from functools import cache
from typing import Any

from ._native import Client

ARGUMENTS = {
    "connectTypes": "connect_types",
    "rules": "rules",
    "schema.idPlacement": "id_placement",
    "trailingBytes": "trailing_bytes",
    "unknownFields": "unknown_fields",
}
"""The settings that the codecs' messages name, besides those of the registry."""


class Error(Exception):
    """The base of all of this package's exceptions."""

    def __init__(self, message: str) -> None:
        super().__init__(in_python_terms(message))


class ConfigError(Error, ValueError):
    """An argument, a URL, the credentials or a certificate is wrong. Trying again will not help."""


class RegistryError(Error):
    """The registry has not given or taken a schema."""


class UnavailableError(RegistryError):
    """The registry has not answered within its `timeout`. No message is to blame, so try the same one again."""


class NotFoundError(RegistryError, LookupError):
    """The registry has no such ID, subject or version."""


class SchemaError(RegistryError):
    """A schema is invalid, or incompatible with its subject or with the others of a table."""


class DataError(Error, ValueError):
    """One message or value is bad."""

    reason: str
    """What is wrong, without its place."""
    path: tuple[str | int, ...]
    """The keys and indexes that lead to the fault, such as `("items", 2, "price")`."""
    index: int | None
    """The place of the message or value in its batch."""

    def __init__(self, message: str, reason: str, path: tuple[str | int, ...] = (), index: int | None = None) -> None:
        super().__init__(message)
        self.reason, self.path, self.index = in_python_terms(reason), path, index

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.reason), self.__dict__


class DecodeError(DataError):
    """A message is damaged, or names a schema that does not exist or cannot be used."""


class EncodeError(DataError):
    """A value does not fit its schema."""


def in_python_terms(message: str) -> str:
    """Respells advice that is written for a pipeline file: `unknownFields: drop` is `unknown_fields="drop"` here."""
    names, pattern = settings()

    def argument(found: re.Match[str]) -> str:
        name, value = names[found[1]], found[2]
        return (
            name if value is None else f"{name}={value.title()}" if value in ("true", "false") else f'{name}="{value}"'
        )

    message = re.sub(r" (on a decoder )?\(for a command, [^)]*\)", "", message)
    message = re.sub(r'wrap it, as in \{(".*"): \.\.\.\}$', r"name one, as in (\1, value)", message)
    return pattern.sub(argument, message.replace("`unions: wrapped`", '`unions="all"`'))


@cache
def settings() -> tuple[dict[str, str], re.Pattern[str]]:
    names = ARGUMENTS | Client.setting_names()
    keys = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return names, re.compile(rf"(?<=[`( ])(?<!field )({keys})(?:: (\w+)(?=[`)])|\b)")
