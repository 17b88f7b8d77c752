"""Chooses what a rule sees of keys and configs. `tunebase._heuristic.picker` computes the values."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations, product
from statistics import median_low
from typing import Any

from tunebase._heuristic.picker import ABSENT, leaves, term_values
from tunebase._model.records import JsonObject

Term = dict[str, Any]
Sum = tuple[list[int], list[int]]

_MOST_TERMS = 32
_MOST_TEXTS = 8
_MOST_PAIRS = 5
_MOST_DIFFERENCES = 48
_WORDS_FOR_A_BLOCK = re.compile("block|tile|chunk|split|size|dim|numel|[^a-z0-9]")


def features_of(keys: Sequence[JsonObject], configs: Sequence[JsonObject]) -> JsonObject:
    """The features of a rule. A size is paired with the block named after it, or else every parameter."""
    key_terms, config_terms = _terms(keys), _terms(configs)
    terms = key_terms + config_terms
    numeric = [place for place, term in enumerate(terms) if term["equals"] is None]
    sizes = [place for place in numeric if place < len(key_terms)]
    parameters = numeric[len(sizes) :]
    every_pair = list(product(sizes, parameters))
    pairs = [(s, p) for s, p in every_pair if _is_block_of(terms[p]["path"], terms[s]["path"])][:_MOST_PAIRS]

    sums: list[Sum] = [([size], [block]) for size, block in pairs]
    unpaired = [size for size in sizes if size not in dict(pairs)]
    sums += [([s], [p]) for s, p in every_pair if s in unpaired][:_MOST_DIFFERENCES]
    counts = list(range(len(terms), len(terms) + len(pairs)))
    blocks = sorted({block for _, block in pairs})
    for group in (counts, (sorted(dict(pairs)) or sizes)[:_MOST_PAIRS], (blocks or parameters)[:_MOST_PAIRS]):
        sums += [(list(two), []) for two in combinations(group, 2)]
        sums += [(group, [])] if len(group) > 2 else []
    return {"key_terms": key_terms, "config_terms": config_terms, "pairs": pairs, "sums": sums}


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


def _is_block_of(parameter: str, size: str) -> bool:
    """Whether a parameter is named after a size, like BLOCK_M or BM after M, and XBLOCK after x."""
    block, stem = (_WORDS_FOR_A_BLOCK.sub("", name.lower()) for name in (parameter, size))
    return bool(stem) and block in (stem, f"b{stem}", f"t{stem}")
