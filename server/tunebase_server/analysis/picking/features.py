"""Chooses what a rule sees of keys and configs. `tunebase._heuristic.picker` computes the values."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations, product
from statistics import median_low
from typing import Any

from tunebase._display.shapes import shape_of
from tunebase._heuristic.generated import SIZE_HINTS
from tunebase._heuristic.nearness import is_block_of
from tunebase._heuristic.picker import ABSENT, leaves, term_values
from tunebase._model.identity import canonical_json
from tunebase._model.records import JsonObject
from tunebase._tuners.specialization import of_helion

Term = dict[str, Any]
Sum = tuple[list[int], list[int]]

_MOST_TERMS = 32
_MOST_TEXTS = 8
_MOST_PAIRS = 5
_MOST_DIFFERENCES = 48


def features_of(keys: Sequence[JsonObject], configs: Sequence[JsonObject]) -> JsonObject:
    """The features of a rule. A size is paired with the block named after it, or else every parameter."""
    key_terms, config_terms = _terms(keys), _terms(configs)
    terms = key_terms + config_terms
    numeric = [place for place, term in enumerate(terms) if term["equals"] is None]
    sizes = [place for place in numeric if place < len(key_terms)]
    parameters = numeric[len(sizes) :]
    every_pair = list(product(sizes, parameters))
    pairs = [(s, p) for s, p in every_pair if is_block_of(terms[p]["path"], terms[s]["path"])][:_MOST_PAIRS]

    sums: list[Sum] = [([size], [block]) for size, block in pairs]
    unpaired = [size for size in sizes if size not in dict(pairs)]
    sums += [([s], [p]) for s, p in every_pair if s in unpaired][:_MOST_DIFFERENCES]
    counts = list(range(len(terms), len(terms) + len(pairs)))
    blocks = sorted({block for _, block in pairs})
    for group in (counts, (sorted(dict(pairs)) or sizes)[:_MOST_PAIRS], (blocks or parameters)[:_MOST_PAIRS]):
        sums += [(list(two), []) for two in combinations(group, 2)]
        sums += [(group, [])] if len(group) > 2 else []
    return {"key_terms": key_terms, "config_terms": config_terms, "pairs": pairs, "sums": sums}


def launch_features_of(keys: Sequence[JsonObject], configs: Sequence[JsonObject]) -> JsonObject:
    """The features of a rule for generated kernels: how a config, clamped to the hints, loads the GPU.

    Those mean the same in every kernel, so what one kernel shows of them holds for the next.
    """
    key_terms, config_terms = _terms(keys), _terms(configs)
    terms = key_terms + config_terms
    place_of = {term["path"]: place for place, term in enumerate(terms) if term["equals"] is None}

    def places(*paths: str) -> list[int]:
        return [place_of[path] for path in paths if path in place_of]

    clamps: list[tuple[int, ...]] = []
    pairs: list[tuple[int, ...]] = []
    programs: list[int] = []
    loops: list[int] = []
    sums: list[Sum] = []
    warps, blocks = places("num_warps"), places(*(f"{axis.upper()}BLOCK" for axis in SIZE_HINTS))
    for axis in SIZE_HINTS:
        block, hint, size = places(f"{axis.upper()}BLOCK"), places(axis), places(f"{axis}numel")
        if block and hint:
            clamps.append((*hint, *block))
        if block and size:
            count = len(terms) + len(pairs)
            pairs.append((*size, *block))
            (loops if axis.startswith("r") else programs).append(count)
            # The padding of the last block, and a thread's share of the block.
            sums += [([count, *block], size), (block, warps)]
    # The warps launched, a tile, and a thread's work in one tile and in all.
    sums += [(programs + warps, []), (blocks, []), (blocks, warps), (blocks + loops, warps)]
    # The registers that a thread needs.
    sums += [(blocks + count, warps) for count in map(places, ("num_load", "num_reduction")) if count]
    features = {"pairs": pairs, "clamps": clamps, "sums": sums}
    return {"key_terms": key_terms, "config_terms": config_terms, **features}


def size_features(rule: JsonObject) -> list[int]:
    """The places of a generated kernel's sizes and hints among the features."""
    paths = {*SIZE_HINTS, *(f"{axis}numel" for axis in SIZE_HINTS)}
    return [place for place, term in enumerate(rule["key_terms"]) if term["path"] in paths]


def learnable_shapes(problems: Sequence[tuple[JsonObject, JsonObject | None]]) -> list[JsonObject]:
    """Each key, with as little of its specialisation as it takes to tell problems of one key apart.

    The rest follows from those or from the key, and a rule that leaned on it would need more than the key.
    """
    # A digest says nothing about another problem.
    known = [
        (key, {name: value for name, value in (more or {}).items() if name not in of_helion("")})
        for key, more in problems
    ]
    found = [leaves(more) for _, more in known if more]
    told = [canonical_json(key) for key, more in known if more]
    paths = set()
    for path in sorted({path for each in found for path in each}, key=lambda path: (path.count("."), path)):
        further = [
            so_far + canonical_json([each.get(path)]) for so_far, each in zip(told, found, strict=True)
        ]
        if len(set(further)) > len(set(told)):
            paths.add(path)
            told = further
    return [shape_of(key, _only(more, paths)) for key, more in known]


def _only(value: Any, paths: set[str], path: str = "") -> Any:
    """The value with only the leaves at these paths. A list keeps its places."""
    if isinstance(value, dict):
        kept = {name: _only(part, paths, f"{path}.{name}" if path else name) for name, part in value.items()}
        return {name: part for name, part in kept.items() if part is not None} or None
    if isinstance(value, list):
        items = [_only(part, paths, f"{path}.{place}") for place, part in enumerate(value)]
        return items if any(each is not None for each in items) else None
    return value if path in paths else None


def _terms(objects: Sequence[JsonObject]) -> list[Term]:
    """A term for each member that varies, the most common and least nested first."""
    found = [leaves(each) for each in objects]
    counts = Counter(path for each in found for path in each)
    terms: list[Term] = []
    for path in sorted(counts, key=lambda path: (-counts[path], path.count("."), path)):
        values = [each[path] for each in found if path in each]
        texts = Counter(sorted(value for value in values if isinstance(value, str)))
        tests: list[str | None] = [None] if texts.total() < len(values) else []
        for equals in tests + [text for text, _ in texts.most_common(_MOST_TEXTS)]:
            term = {"path": path, "equals": equals, "default": ABSENT if equals is None else 0.0}
            seen = [term_values([term], each)[0] for each in found]
            if len(set(seen)) > 1:
                if ABSENT not in seen and len(values) == len(found):
                    # A member that was always there is taken to be typical when it is not given.
                    term["default"] = median_low(seen)
                terms.append(term)
        if len(terms) >= _MOST_TERMS:
            break
    return terms
