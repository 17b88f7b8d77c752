"""Short names that tell the problems of one figure or table apart."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from tunebase._model.identity import canonical_json
from tunebase_server.analysis.compare.common import ProblemLabel
from tunebase_server.charts.theme import label


class ProblemNames(NamedTuple):
    shared: str
    # One for each item, and empty where all items are of one problem.
    own: list[str]


def problem_names(items: Sequence[ProblemLabel]) -> ProblemNames:
    """The part of the name that all items share, and the rest of each. No two problems get one name."""
    described = [_parts(item) for item in items]
    common = [part for part in described[0] if all(part in parts for parts in described)] if items else []
    is_one_name = len({item.kernel for item in items}) == 1
    identities = [tuple(sorted(parts)) for parts in described]
    names: dict[tuple[tuple[str, str], ...], str] = {}
    for identity, parts in zip(identities, described, strict=True):
        if identity not in names:
            own = [part for part in parts if part not in common and (is_one_name or part[0] != "revision")]
            name = label(" · ".join(_by_kind(own)), 160)
            names[identity] = f"{name} ({len(names) + 1})" if name in names.values() else name
    shared = " · ".join(label(text, 150) for text in _by_kind(p for p in common if p[0] != "revision"))
    return ProblemNames(shared, [names[each] or "(no more)" * (len(names) > 1) for each in identities])


def _by_kind(parts: Iterable[tuple[str, str]]) -> list[str]:
    """Join the parts into one text each for the kernel, the key and the environment."""
    groups = groupby(parts, lambda part: "kernel" if part[0] == "revision" else part[0])
    return [" ".join(text for _, text in group) for _, group in groups]


def _parts(item: ProblemLabel) -> list[tuple[str, str]]:
    members = [
        ("key", f"{name}={value if isinstance(value, str) else canonical_json(value)}")
        for name, value in item.shape.items()
    ]
    revision = [("revision", f"@{item.kernel_hash[:8]}")] if item.kernel_hash else []
    return [("kernel", item.kernel), *revision, *members, ("environment", item.environment)]
