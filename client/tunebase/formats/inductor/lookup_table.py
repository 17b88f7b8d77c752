"""The JSON of `torch._inductor.config.autotune_lookup_table`: winners, or the picks of a fitted rule."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import BinaryIO

from tunebase._heuristic.kernel_rule import KernelRule
from tunebase._model.errors import TunebaseError
from tunebase._model.identity import canonical_json
from tunebase._model.records import MAX_SOURCE_BYTES, JsonObject
from tunebase._tuners.inductor import generated_kernel
from tunebase._tuners.inductor_module import KernelModule, read_module
from tunebase._tuners.inductor_traits import TRAITS_FACT
from tunebase._tuners.triton_text import without_defaults
from tunebase.formats.exporting.selection import Selection
from tunebase.formats.inductor.lookup_entries import (
    is_within_limits,
    lookup_hash,
    size_hints,
    why_never_served,
)

_DECORATOR = "\n@triton_heuristics."

# A kernel's module if that is known, its key, and its traits.
_Described = tuple[KernelModule | None, JsonObject, JsonObject]
_Choice = tuple[KernelModule | None, JsonObject, JsonObject | None]  # with a config for the traits


def write(selection: Selection, file: BinaryIO) -> None:
    winners = list(selection.winners(servable=True))
    generated = [each for each in winners if each["kernel"].startswith("triton_")]
    places = {canonical_json([each["device"], each["versions"]]) for each in generated}
    if len(places) > 1:
        raise TunebaseError(
            "Inductor's table does not tell GPUs or versions apart, and these winners come from "
            f"{len(places)} combinations of GPU and versions. Choose one with --device or --environment."
        )
    for _ in range(len(winners) - len(generated)):
        selection.skip("Inductor looks up only the fused kernels that it generates")
    # Timing methods are not ranked together. So among their winners, the evidence decides.
    generated.sort(key=lambda w: (not w["pinned"], "wider" not in w, not w["confirmed"], w["environment"]))
    modules = _StoredModules(selection)
    _write(selection, file, ((modules.of(each), each["key"], _fastest(each)) for each in generated))


def _fastest(winner: JsonObject) -> JsonObject:
    """A generated kernel is right with a wider config, whichever launch that was checked on."""
    config: JsonObject = wider[min(wider)] if (wider := winner.get("wider")) else winner["config"]
    return config


def write_picks(selection: Selection, file: BinaryIO, rules: list[JsonObject], folder: Path | None) -> None:
    """For the kernels in a folder, or else for those that have results in the selection."""
    selection.noun = "kernel"
    kernels = list(_in_folder(folder) if folder else _in_results(selection))
    selection.count = len(kernels)
    fitted = list(map(KernelRule, rules))

    def pick(key: JsonObject, traits: JsonObject) -> JsonObject | None:
        return next(filter(None, (rule.pick(key, traits) for rule in fitted)), None)

    _write(selection, file, ((module, key, pick(key, traits)) for module, key, traits in kernels))


def _write(selection: Selection, file: BinaryIO, choices: Iterable[_Choice]) -> None:
    table: dict[str, JsonObject] = {}
    for module, key, chosen in choices:
        if module is None:
            selection.skip("the source of the kernel's module is unknown")
            continue
        hints, config = size_hints(module, key), without_defaults(chosen or {})
        if reason := why_never_served(module, hints):
            selection.skip(reason)
        elif chosen is None:
            selection.skip("the rule was fitted on no kernel of that kind")
        elif not is_within_limits(module, hints, config):
            selection.skip("the config is outside Inductor's limits for the kernel")
        elif table.setdefault(lookup_hash(module, hints), config) is not config:
            selection.skip("the kernel has an entry already, from other dtypes or another timing method")
    selection.refuse_if_all_skipped()  # before anything goes to standard output
    lines = (f'"{digest}": {json.dumps(table[digest], sort_keys=True)}' for digest in sorted(table))
    file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())


class _StoredModules:
    def __init__(self, selection: Selection) -> None:
        self._client = selection.client
        self._read = cache(self._fetch)

    def of(self, row: JsonObject) -> KernelModule | None:
        return self._read(row["kernel"], row["kernel_hash"]) if row["kernel_hash"] else None

    def _fetch(self, kernel: str, kernel_hash: str) -> KernelModule | None:
        revisions = self._client.kernels(kernel=kernel, kernel_hash=kernel_hash)
        return _module(next((each["kernel_source"] for each in revisions), None))


def _module(source: str | None) -> KernelModule | None:
    try:
        return read_module(source) if source and _DECORATOR in source else None
    except (SyntaxError, ValueError, LookupError, TypeError, RecursionError, MemoryError):
        return None


def _in_results(selection: Selection) -> Iterator[_Described]:
    problems: dict[str, JsonObject] = {}
    for result in selection.results(**selection.filters):
        if result["kernel"].startswith("triton_"):
            problems.setdefault(canonical_json([result["kernel_hash"], result["key"]]), result)
    modules = _StoredModules(selection)
    for _, result in sorted(problems.items()):
        module = modules.of(result)
        stored = (result["facts"] or {}).get(TRAITS_FACT)
        yield module, result["key"], stored or (_described(module)[2] if module else {})


def _in_folder(folder: Path) -> Iterator[_Described]:
    """Saved launches, or any folder with Inductor's modules, such as its cache."""
    from tunebase._tuning.launches.folder import read_folder

    if not folder.is_dir():
        raise TunebaseError(f"{folder} is not a folder.")
    sources: Iterable[str | None]
    if any(folder.glob("*.launch")) or folder.suffix == ".launch":
        sources = [each.kernel_source for each in read_folder(folder) if each.kind == "inductor"]
    else:
        paths = (path for path in sorted(folder.rglob("*.py")) if path.stat().st_size <= MAX_SOURCE_BYTES)
        sources = (path.read_text(encoding="utf-8", errors="replace") for path in paths)
    # The module of a whole graph quotes its kernels, and defines none of them.
    modules = [module for module in map(_module, sources) if module and module.heuristic]
    if not modules:
        raise TunebaseError(f"{folder} holds no kernel of Inductor's, as a saved launch or as a module.")
    return map(_described, modules)


def _described(module: KernelModule) -> _Described:
    kernel = generated_kernel(module.name, module.function, module.size_hints, module.signature, module.meta)
    return module, kernel.key, kernel.traits
