"""The configs of a sweep, numbered, so that a product never has to be held in memory."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tunebase._model.errors import TunebaseError
from tunebase._model.identity import canonical_json
from tunebase._model.storable import storable
from tunebase.sweep.spec.grid import ConfigProduct

Config = dict[str, Any]


def as_config(value: Any, what: str) -> Config:
    """Read a dict or a `triton.Config`."""
    if hasattr(value, "all_kwargs"):
        if getattr(value, "pre_hook", None) is not None:
            raise TunebaseError("a sweep does not call a triton.Config's pre_hook; do that work in run")
        return dict(value.all_kwargs())
    if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value):
        raise TunebaseError(f"{what} must be a dict of names or a triton.Config, not {value!r:.60}")
    return dict(value)


def stored(values: Mapping[str, Any]) -> dict[str, Any]:
    """A key or config as the database has it."""
    return {str(name): _stored_value(value) for name, value in values.items()}


def _stored_value(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_stored_value(item) for item in value]
    # The text of a function holds its address, which would make a new config in every process.
    return storable(getattr(value, "__name__", value) if callable(value) else value)


class ConfigSpace:
    """A product of dimensions, or a list of configs."""

    def __init__(self, given: Any) -> None:
        self._configs: ConfigProduct | list[Config]
        if isinstance(given, Mapping):
            dimensions = as_config(given, "space")
            self._configs = ConfigProduct(
                {name: _dimension(name, values) for name, values in dimensions.items()}
            )
            self.size = self._configs.size
        elif isinstance(given, Iterable) and not isinstance(given, str):
            self._configs = [as_config(item, "each config of space") for item in given]
            self.size = len(self._configs)
        else:
            raise TunebaseError(f"space must be a dict of lists or a list of configs, not {given!r:.60}")
        if not self.size:
            raise TunebaseError("space has no configs")

    @property
    def is_product(self) -> bool:
        return isinstance(self._configs, ConfigProduct)

    def __getitem__(self, index: int) -> Config:
        return dict(self._configs[index])

    def dimensions(self) -> dict[str, Sequence[Any]]:
        """The values that each member takes, in stored form. A range stays one."""
        if isinstance(self._configs, ConfigProduct):
            return {
                name: values if isinstance(values, range) else _stored_value(values)
                for name, values in self._configs.axes.items()
            }
        seen: dict[str, dict[str, Any]] = {}
        for config in self._configs:
            for name, value in stored(config).items():
                seen.setdefault(name, {}).setdefault(canonical_json(value), value)
        return {name: list(values.values()) for name, values in seen.items()}


def _dimension(name: str, values: Any) -> Sequence[Any]:
    if isinstance(values, range) and values:
        return values
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str | Mapping) else []
    if not listed:
        raise TunebaseError(f"space[{name!r}] must be a list of one or more values, not {values!r:.60}")
    return listed
