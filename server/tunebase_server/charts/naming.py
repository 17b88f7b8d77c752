"""Short names that tell the problems, runs or algorithms of one figure or table apart."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from tunebase._display.labels import (
    distinct_labels,
    environment_label,
    kernel_label,
    short_key,
    shortened,
)
from tunebase._display.shapes import readable_shape
from tunebase._model.identity import canonical_json
from tunebase_server.analysis.compare.common import ProblemLabel
from tunebase_server.analysis.compare.searches import AlgorithmSummary, SearchCurve
from tunebase_server.charts.theme import label

# A kind, a name and a text.
_Part = tuple[str, str, str]


class ProblemNames(NamedTuple):
    shared: str
    # One for each item, and empty where all items are of one problem.
    own: list[str]


def problem_names(items: Sequence[ProblemLabel]) -> ProblemNames:
    """The part of the name that all items share, and the rest of each. No two problems get one name."""
    identities = list(map(identity_of, items))
    described = {each: _parts(item) for each, item in dict(zip(identities, items, strict=True)).items()}
    first = next(iter(described.values()), [])
    common = [part for part in first if all(part in parts for parts in described.values())]
    is_one_name = len({item.kernel for item in items}) == 1

    def own_name(identity: str, width: int) -> str:
        own = [p for p in described[identity] if p not in common and (is_one_name or p[0] != "revision")]
        return label(" · ".join(_by_kind(own or common[:1] * (len(described) > 1), width)), 2 * width + 60)

    short = {each: own_name(each, 50) for each in described}
    sharing = Counter(short.values())
    names = distinct_labels(
        short, lambda each: short[each] if sharing[short[each]] == 1 else own_name(each, 150)
    )
    shared = " · ".join(label(text, 150) for text in _by_kind((p for p in common if p[0] != "revision"), 100))
    return ProblemNames(shared, [names[each] for each in identities])


def identity_of(item: ProblemLabel) -> str:
    return canonical_json([item.kernel, item.kernel_hash, item.key, item.specialization, item.environment])


def _file_name(path: str | None) -> str:
    """With its folders, since the logs of several searches often share a name."""
    return shortened(path, 60)


def run_name(search: SearchCurve) -> str:
    words = _file_name(search.file), shortened(search.algorithm or search.tuner), shortened(search.host)
    return " · ".join(filter(None, (*words, search.run_id[:8])))


def algorithm_name(summary: AlgorithmSummary) -> str:
    name = " · ".join(shortened(each) for each in (summary.algorithm, summary.tuner) if each)
    # Logs that are kept apart are not one algorithm's runs, even if they name the same one.
    source = _file_name(summary.file) if summary.against_own_best else ""
    return " · ".join(filter(None, (name or "unnamed algorithm", source)))


def _by_kind(parts: Iterable[_Part], width: int) -> list[str]:
    """Join the parts into one text each for the kernel, the key and the environment."""
    texts = []
    for kind, group in groupby(parts, lambda part: "kernel" if part[0] == "revision" else part[0]):
        members = {name: text for _, name, text in group}
        texts.append(short_key(members, width) if kind == "key" else " ".join(members.values()))
    return texts


def _parts(item: ProblemLabel) -> list[_Part]:
    members = [
        ("key", name, value if isinstance(value, str) else canonical_json(value))
        for name, value in readable_shape(item.kernel, item.shape).items()
    ]
    revision = [("revision", "hash", f"@{item.kernel_hash[:8]}")] if item.kernel_hash else []
    environment = "environment", "label", environment_label(item.environment)
    return [("kernel", "name", kernel_label(item.kernel)), *revision, *members, environment]
