"""Short names for kernels, keys and environments, for people to read. JSON and CSV keep the stored ones."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tunebase._display.values import pairs, text

ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"
# The stored names end in a hash, which keeps one file's unknown device or kernel apart from another's.
_UNKNOWN_DEVICE = re.compile(f"unknown device [0-9a-f]{{8}}{ELLIPSIS}[0-9a-f]{{4}}")
_UNNAMED_KERNEL = re.compile("unnamed-[0-9a-f]{12}")
_IMPORT_FACTS = ("import_rows", "import_problem", "import_table_")


def shortened(name: Any, width: int = 48) -> str:
    """Cut out the middle, since the names of Inductor's kernels differ at both ends."""
    whole = text(name)
    if len(whole) <= width:
        return whole
    tail = (width - 1) // 3
    return whole[: width - 1 - tail] + ELLIPSIS + whole[len(whole) - tail :]


def is_unnamed(kernel: str) -> bool:
    return bool(_UNNAMED_KERNEL.fullmatch(kernel))


def kernel_label(name: str | None, width: int = 48) -> str:
    return "unnamed kernel" if not name or is_unnamed(name) else shortened(name, width)


def environment_label(environment: str | None) -> str:
    """Also takes a sentence that names environments."""
    return text(_UNKNOWN_DEVICE.sub("unknown device", environment or "unknown device"))


def without_hashes(sentence: str) -> str:
    """A title or sentence, with unknown devices and unnamed kernels called just that."""
    return _UNNAMED_KERNEL.sub("unnamed kernel", _UNKNOWN_DEVICE.sub("unknown device", sentence))


def distinct_labels(names: Iterable[str], label: Callable[[str], str]) -> dict[str, str]:
    """The label of each name. Names that would share a label are numbered: `unnamed kernel (2)`."""
    labels = {name: label(name) for name in names}
    sharing, seen = Counter(labels.values()), Counter[str]()
    for name, own in labels.items():
        if sharing[own] > 1:
            seen[own] += 1
            labels[name] = f"{own} ({seen[own]})"
    return labels


def short_key(members: Any, width: int = 60) -> str:
    """As many members of a key or config as fit, and how many are left: `M=512 N=64 +3 more`."""
    if members is not None and not isinstance(members, Mapping):
        members = json.loads(members if isinstance(members, str) else bytes(members))
    words = [pairs({name: value}) for name, value in (members or {}).items()]
    if len(words) < 2 or len(" ".join(words)) <= width:
        return shortened(" ".join(words), width)
    room = max(width - len(f" +{len(words)} more"), 8)
    kept = [shortened(words[0], room)]
    for word in words[1:]:
        if len(" ".join([*kept, word])) <= room:
            kept.append(word)
    return f"{' '.join(kept)} +{len(words) - len(kept)} more"


def readable_facts(facts: Mapping[str, Any] | None) -> dict[str, Any]:
    """A run's facts without the fingerprints by which an import knows a file again."""
    return {name: value for name, value in (facts or {}).items() if not name.startswith(_IMPORT_FACTS)}
