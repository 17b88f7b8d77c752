"""`Sweep`, the description of what to tune. It imports neither torch nor Triton."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tunebase._model.errors import TunebaseError
from tunebase._model.records import MAX_NAME_CHARS
from tunebase._tuning.measure.tolerance import Tolerance
from tunebase.sweep.spec.space import Config, ConfigSpace, as_config


@dataclass(frozen=True)
class Target:
    """What a sweep runs on, as `rules`, `rewrite` and `build` see it."""

    backend: str  # "cuda", "hip" or "interpreter"
    arch: int | str | None = None
    warp_size: int | None = None
    max_shared_bytes: int | None = None


Key = dict[str, Any]


@dataclass(kw_only=True)
class Sweep:
    """A kernel, the keys to tune it on, and the configs to try. Run it with `tunebase sweep FILE.py`.

    Attributes:
        name: The kernel's name in the database.
        keys: One dict per problem: sizes, dtypes, strides.
        space: A dict of lists, whose product is swept, or a list of dicts or of `triton.Config`.
        inputs: `(key, device)` to a tuple of arguments.
        run: `(config, *inputs)` to the output: a tensor or a NumPy or DLPack array, or a tuple, list or
            dict of them.
        reference: `(*inputs)` to the expected output. Without it nothing is checked.
        tolerance: The error allowed, relative to an expected element's size plus its row's root mean
            square. One number, or a dict of them by dtype.
        rules: A reason to `(config, key, target)`, which returns False to remove the config.
        rewrite: `(config, target)` to a config, applied before duplicates are removed.
        baseline: A config, or a callable `(*inputs)`, that speed-ups are measured against.
        revision: Names the kernel's revision, in place of the hash of its source.
        sources: The kernel's source files, as paths or glob patterns from the spec file's folder. Editing
            one starts a new revision.
        versions: Each compiler's version, such as `{"nvcc": "12.8"}`, or a function that returns them. They
            are part of the environment.
        build: `(config, target, folder)` to what it built in that empty folder, such as a library's path.
            `run` is then called as `(config, built, *inputs)`. If it raises, that is a `compile_error`.
    """

    name: str
    keys: Iterable[Mapping[str, Any]]
    space: Mapping[str, Iterable[Any]] | Iterable[Any]
    inputs: Callable[[Key, Any], Any]
    run: Callable[..., Any]
    reference: Callable[..., Any] | None = None
    tolerance: Tolerance = None
    rules: Mapping[str, Callable[[Config, Key, Target], object]] | None = None
    rewrite: Callable[[Config, Target], Any] | None = None
    baseline: Any = None
    revision: str | None = None
    sources: Iterable[str | os.PathLike[str]] = ()
    versions: Mapping[str, str] | Callable[[], Mapping[str, str]] | None = None
    build: Callable[[Config, Target, Path], Any] | None = None
    _sources: list[str] = field(init=False, repr=False)
    _space: ConfigSpace = field(init=False, repr=False)
    _keys: list[Key] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        _require_name("name", self.name)
        if self.revision is not None:
            _require_name("revision", self.revision)
        self.keys = self._keys = _checked_keys(self.keys)
        self._space = ConfigSpace(self.space)
        for member in ("inputs", "run"):
            _require_callable(member, getattr(self, member))
        for member in ("reference", "rewrite", "build"):
            if getattr(self, member) is not None:
                _require_callable(member, getattr(self, member))
        self.sources = self._sources = _checked_sources(self.sources)
        if self.versions is not None and not callable(self.versions):
            checked_versions(self.versions)
        _check_rules(self.rules)
        _check_tolerance(self.tolerance)
        if self.baseline is not None and not callable(self.baseline):
            self.baseline = as_config(self.baseline, "a baseline that is not callable")


def _require_name(member: str, value: object) -> None:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_NAME_CHARS:
        raise TunebaseError(f"{member} must be text of 1 to {MAX_NAME_CHARS} characters, not {value!r:.60}")


def _require_callable(member: str, value: object) -> None:
    if not callable(value):
        raise TunebaseError(f"{member} must be callable, not {value!r:.60}")


def _checked_keys(keys: object) -> list[Key]:
    listed = list(keys) if isinstance(keys, Iterable) else []
    if not listed or not all(isinstance(key, Mapping) for key in listed):
        raise TunebaseError('keys must be a list of one or more dicts, such as [{"M": 512}]')
    return [dict(key) for key in listed]


def _checked_sources(sources: object) -> list[str]:
    is_list = isinstance(sources, Iterable) and not isinstance(sources, str)
    listed: list[Any] = list(sources) if isinstance(sources, Iterable) else []
    if not is_list or not all(isinstance(source, str | os.PathLike) for source in listed):
        raise TunebaseError(f'sources must be a list of paths, such as ["kernel.cu"], not {sources!r:.60}')
    return [os.fspath(source) for source in listed]


def checked_versions(versions: object) -> dict[str, str]:
    if not isinstance(versions, Mapping):
        raise TunebaseError(f'versions must be a dict such as {{"nvcc": "12.8"}}, not {versions!r:.60}')
    for name, version in versions.items():
        _require_name("a name in versions", name)
        _require_name(f"the version of {name}", version.strip() if isinstance(version, str) else version)
    return {name.lower(): version.strip() for name, version in versions.items()}


def _check_rules(rules: object) -> None:
    if rules is None:
        return
    if not isinstance(rules, Mapping):
        raise TunebaseError("rules must be a dict from a reason to a function (config, key, target)")
    for reason, rule in rules.items():
        _require_callable(f"the rule {reason!r}", rule)


def _check_tolerance(tolerance: object) -> None:
    if tolerance is None:
        return
    for value in tolerance.values() if isinstance(tolerance, Mapping) else [tolerance]:
        if not isinstance(value, int | float) or not 0 <= value < math.inf:
            raise TunebaseError(f"a tolerance must be a number of 0 or more, not {value!r:.60}")
