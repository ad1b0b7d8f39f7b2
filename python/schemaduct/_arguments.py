"""The arguments of `Serializer` and `Deserializer`, which are also all that a pickle of one holds."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from ._errors import ConfigError
from ._schemas import Format, Schema

Errors = Literal["raise", "return"]


def checked(function: Callable[..., None], arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a constructor, once each that has a few choices is one of them."""
    arguments = {name: value for name, value in arguments.items() if name not in ("self", "__class__")}
    for name, choices in choices_of(function).items():
        if arguments[name] not in choices:
            raise ConfigError(f"`{name}` must be one of {', '.join(map(repr, choices))}, not {arguments[name]!r}")
    if (threads := arguments["threads"]) is not None and threads < 1:
        raise ConfigError(f"`threads` must be at least 1, not {threads!r}")
    if not hasattr(arguments["registry"], "schema"):
        raise TypeError(f"expected a Registry, found {type(arguments['registry']).__name__}")
    return arguments


@cache
def choices_of(function: Callable[..., None]) -> dict[str, list[Any]]:
    found = {}
    for name, hint in get_type_hints(function).items():
        parts = get_args(hint) if get_origin(hint) is Union else (hint,)
        if name != "return" and all(part is type(None) or get_origin(part) is Literal for part in parts):
            found[name] = [choice for part in parts for choice in get_args(part) or (None,)]
    return found


def raises(errors: Errors) -> bool:
    if errors not in get_args(Errors):
        raise ConfigError(f"`errors` must be 'raise' or 'return', not {errors!r}")
    return errors == "raise"


def as_schema(schema: Schema | str, format: Format | None) -> Schema:
    if isinstance(schema, str):
        return Schema(schema, format or "avro")
    if not isinstance(schema, Schema):
        raise TypeError(f"expected a Schema or its text, found {type(schema).__name__}")
    return schema


def blank(cls: Any) -> Any:
    """An instance that has yet to be given its state."""
    return cls.__new__(cls)
