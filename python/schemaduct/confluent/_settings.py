"""The ``conf`` of Confluent's classes, and the settings that all four share."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from confluent_kafka import schema_registry as confluent
from confluent_kafka.schema_registry.serde import STRATEGY_TYPE_MAP, AssociatedNameStrategy, SubjectNameStrategyType
from confluent_kafka.serialization import SerializationContext

T = TypeVar("T")

NO_RULES = "schemaduct runs no data contract rules"


class Conf:
    """Gives each setting out once, so that those left over can be refused."""

    def __init__(self, conf: Mapping[str, Any] | None, rule_conf: object, rule_registry: object) -> None:
        if rule_conf or rule_registry is not None:
            raise ValueError(f"rule_conf and rule_registry are not supported: {NO_RULES}")
        self._left = dict(conf or {})

    def flag(self, key: str, *, default: bool = False) -> bool:
        value = self._left.pop(key, default)
        if not isinstance(value, bool):
            # Confluent's classes raise this type too.
            raise ValueError(f"{key} must be True or False")  # noqa: TRY004
        return value

    def optional(self, key: str, kind: type[T]) -> T | None:
        value = self._left.pop(key, None)
        if value is not None and (isinstance(value, bool) or not isinstance(value, kind)):
            raise ValueError(f"{key} must be of the type {kind.__name__}")
        return value

    def function(self, key: str) -> Callable[..., Any] | None:
        value: Callable[..., Any] | None = self._left.pop(key, None)
        if value is not None and not callable(value):
            raise ValueError(f"{key} must be callable")
        return value

    def is_second(self, key: str, default: Callable[..., Any], second: Callable[..., Any]) -> bool:
        """Which of Confluent's two functions the setting names. The codecs frame messages, so no other can be run."""
        function = self.function(key) or default
        if function not in (default, second):
            raise ValueError(f"{key} must be {default.__name__} or {second.__name__}")
        return function is second

    def only(self, key: str, default: object, why: str) -> None:
        if self._left.pop(key, default) != default:
            raise ValueError(f"{key} is not supported: {why}")

    def finish(self) -> None:
        if self._left:
            raise ValueError(f"unknown settings: {', '.join(map(str, self._left))}")


class Subjects:
    """Finds a message's subject, and the version of it that the settings ask for."""

    def __init__(self, client: confluent.SchemaRegistryClient | None, conf: Conf) -> None:
        self._client = client
        self.uses_latest = conf.flag("use.latest.version")
        self._metadata = conf.optional("use.latest.with.metadata", dict)
        self._strategy_conf = conf.optional("subject.name.strategy.conf", dict)
        named = _strategy(conf.optional("subject.name.strategy.type", str))
        self._strategy = conf.function("subject.name.strategy") or named
        self.follows_latest = self.uses_latest or self._metadata is not None
        if self.follows_latest and client is None:
            raise ValueError("the latest version cannot be used without a schema_registry_client")
        is_confluents = isinstance(self._strategy, AssociatedNameStrategy) or self._strategy in STRATEGY_TYPE_MAP.values()
        self.goes_by_topic = is_confluents and not self.follows_latest
        """Whether all messages of one topic and field get the same answers."""

    def name(self, ctx: SerializationContext | None, record_name: str | None) -> str | None:
        if isinstance(self._strategy, AssociatedNameStrategy):
            # It takes None too, though its annotation does not say so.
            client = cast("confluent.SchemaRegistryClient", self._client)
            return self._strategy(ctx, record_name, client, self._strategy_conf)
        subject: str | None = self._strategy(ctx, record_name)
        return subject

    def latest(self, subject: str) -> confluent.RegisteredSchema | None:
        """The client is asked each time, since its own settings say how long it keeps the answer."""
        if self._client is None or not self.follows_latest:
            return None
        if self._metadata is not None:
            return self._client.get_latest_with_metadata(subject, self._metadata, deleted=True)
        return self._client.get_latest_version(subject)

    def set_cluster_id_resolver(self, resolver: Callable[[], Any]) -> None:
        if isinstance(self._strategy, AssociatedNameStrategy):
            self._strategy.set_cluster_id_resolver(resolver)


def _strategy(name: str | None) -> Callable[..., Any]:
    strategies: dict[str, Callable[..., Any]] = {kind.value: strategy for kind, strategy in STRATEGY_TYPE_MAP.items()}
    strategies[SubjectNameStrategyType.ASSOCIATED.value] = AssociatedNameStrategy()
    try:
        return strategies[(name or "ASSOCIATED").upper()]
    except KeyError:
        raise ValueError(f"subject.name.strategy.type must be one of {', '.join(strategies)}") from None
