"""What a saved launch holds beside its tensors: the kernel, and how it is called with any config."""

import io
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from tunebase._model.records import JsonObject
from tunebase._tuning.compile import by_value


@dataclass
class OwnConfig:
    stored: JsonObject
    values: dict[str, Any]  # as the kernel takes them, which may be more than JSON holds
    pre_hook: Callable[[dict[str, Any]], Any] | None = None


@dataclass
class InductorCall:
    """What Inductor states of a kernel, where Triton would derive it from the arguments."""

    signature: dict[str, Any]
    attributes: dict[Any, Any]
    options: dict[str, Any]
    meta: dict[str, Any]  # its `inductor_meta`, from which it makes the grid
    outputs: list[str]


@dataclass
class KernelCall:
    names: list[str]  # of the inputs
    configs: list[OwnConfig]  # the program's choice first
    grid: Any = None
    # Those between the tuner and the kernel, the outermost first. They may depend on the config.
    heuristics: list[tuple[str, Callable[[dict[str, Any]], Any]]] = field(default_factory=list)
    inductor: InductorCall | None = None
    _made: dict[str, OwnConfig] = field(default_factory=dict)

    def config_for(self, config: Mapping[str, Any]) -> OwnConfig:
        label = repr(config)
        return self._made.get(label) or self._made.setdefault(label, self._like_own(config))

    def _like_own(self, config: Mapping[str, Any]) -> OwnConfig:
        """The kernel's most similar config lends its pre-hook, and the values that a stored one omits."""

        def likeness(own: OwnConfig) -> tuple[bool, int]:
            return own.stored == config, sum(own.stored.get(name) == value for name, value in config.items())

        nearest = max(self.configs, key=likeness)
        values = {name: value for name, value in nearest.values.items() if name not in nearest.stored}
        for name, value in config.items():
            owners = (own for own in (nearest, *self.configs) if name in own.stored)
            known = (own.values[name] for own in owners if repr(own.stored[name]) == repr(value))
            values[name] = next(known, tuple(value) if isinstance(value, list) else value)
        return OwnConfig(dict(config), values, nearest.pre_hook)


def dump_arguments(arguments: list[Any]) -> tuple[bytes, list[Any]]:
    """The pickle, and the tensors that it refers to by number: those in tuples and descriptors too."""
    tensors: dict[int, tuple[int, Any]] = {}
    pickled = by_value.dumps(arguments, partial(_ArgumentPickler, tensors))
    return pickled, [tensor for _, tensor in tensors.values()]


class _ArgumentPickler(by_value.KernelPickler):
    def __init__(self, tensors: dict[int, tuple[int, Any]], file: io.BytesIO, names: set[str]) -> None:
        super().__init__(file, names)
        self._tensors = tensors

    def persistent_id(self, value: Any) -> int | None:
        if isinstance(value, torch.Tensor):
            return self._tensors.setdefault(id(value), (len(self._tensors), value))[0]
        if hasattr(type(value), "data_ptr") and not isinstance(getattr(value, "base", None), torch.Tensor):
            raise pickle.PicklingError(f"an argument is a {type(value).__name__}, not a torch tensor")
        return None
