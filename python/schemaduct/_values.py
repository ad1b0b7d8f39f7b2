"""The types that the native module does not read by itself."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any, Literal, Self, SupportsIndex, TypeVar, cast
from uuid import UUID

MILLISECONDS_A_DAY = 86_400_000
# The position of `microsecond` among the arguments of `datetime.replace`.
MICROSECOND_AT = 6

T = TypeVar("T")


class NanoDatetime(datetime):
    """A timestamp that is finer than a microsecond. It encodes back with all its digits.

    It compares and prints as its `datetime`, and the difference between two has no extra digits.
    """

    nanosecond: int = 0
    """What follows the microseconds, from 0 to 999, as in pandas."""

    def astimezone(self, tz: tzinfo | None = None) -> Self:
        return self._with_digits(super().astimezone(tz))

    def replace(self, *parts: Any, **named: Any) -> Self:
        """Keeps the extra digits, unless `microsecond` is replaced."""
        replaced = super().replace(*parts, **named)
        return replaced if "microsecond" in named or len(parts) > MICROSECOND_AT else self._with_digits(replaced)

    def __add__(self, other: timedelta) -> Self:
        return self._with_digits(super().__add__(other))

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        return self._with_digits(super().__sub__(other))

    def _with_digits(self, result: T) -> T:
        if isinstance(result, NanoDatetime):
            result.nanosecond = self.nanosecond
        return result

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, nanosecond={self.nanosecond})"

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return *super().__reduce_ex__(protocol)[:2], self.__dict__


def duration(parts: dict[str, int]) -> timedelta | dict[str, int]:
    """Avro's duration as a `timedelta`, if that encodes back to the same parts. A month has no fixed length."""
    if parts["months"] or parts["days"] > timedelta.max.days or parts["milliseconds"] >= MILLISECONDS_A_DAY:
        return parts
    return timedelta(parts["days"], milliseconds=parts["milliseconds"])


def plain(value: Any, format: Literal["AVRO", "PROTOBUF", "JSON"]) -> Any:
    """The same value in a type that is read natively, or the value itself if there is none."""
    match value:
        case str():
            return str.__str__(value)
        case int():
            return int.__int__(value)
        case float():
            return float.__float__(value)
        case bytes() | bytearray() | memoryview():
            return bytes(value)
        case Mapping():
            return dict(value)
        case tuple():
            return tuple(value)
        case Sequence():
            return list(value)
        # pandas's NaT is a datetime that is no moment, and is not equal to itself.
        case datetime() if value == value:  # noqa: PLR0124
            exact = NanoDatetime.combine(value.date(), value.timetz())
            exact.nanosecond = getattr(value, "nanosecond", 0)
            return exact
        case date() if not isinstance(value, datetime):
            return date.fromordinal(value.toordinal())
        case time():
            return time(value.hour, value.minute, value.second, value.microsecond, value.tzinfo)
        case timedelta() if format != "JSON":
            # pandas's has nanoseconds too.
            nanos = (value.seconds * 10**6 + value.microseconds) * 1000 + getattr(value, "nanoseconds", 0)
            if format == "AVRO":
                return {"months": 0, "days": value.days, "milliseconds": Decimal(f"{nanos}e-6")}
            return f"{Decimal(f'{value.days * MILLISECONDS_A_DAY * 10**6 + nanos}e-9'):f}s"
        case Decimal():
            return Decimal(value)
        case UUID():
            return UUID(int=value.int)
    # NumPy's arrays and numbers. Its times are left out, since those in nanoseconds would become bare integers.
    is_numpy = getattr(getattr(value, "dtype", None), "kind", "") in tuple("biufUO")
    return cast(Any, value).tolist() if is_numpy else value
