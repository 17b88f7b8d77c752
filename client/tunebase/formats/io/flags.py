"""The flags of `tunebase import`."""

from dataclasses import dataclass, field

from tunebase._model.records import JsonObject


@dataclass(frozen=True, kw_only=True)
class ColumnFlags:
    """How to read a table that is not in the project's own layout."""

    latency: str | None = None
    unit: str | None = None
    key: tuple[str, ...] = ()
    config: tuple[str, ...] = ()
    device: str | None = None
    kernel: str | None = None
    status: str | None = None


@dataclass(frozen=True, kw_only=True)
class ImportFlags:
    """Values for what a file does not say."""

    device: str | None = None
    kernel: str | None = None
    key: JsonObject = field(default_factory=dict)
    host: str | None = None
    tuner: str | None = None
    algorithm: str | None = None
    model: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    tags: JsonObject = field(default_factory=dict)
    columns: ColumnFlags = ColumnFlags()
