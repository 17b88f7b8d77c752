"""Turns the rows of a table into results: the project's own layout, or any other that flags describe."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID
from weakref import WeakKeyDictionary

import msgspec

from tunebase._api.table.columns import COLUMNS
from tunebase._model.records import JsonObject, Result
from tunebase._tuners import helion, triton_text
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.csv_rows import FIRST_INDEX_APART, folded
from tunebase.formats.io.flags import ColumnFlags
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import FormatError
from tunebase.formats.table.statuses import check_unused, status_of

# The power of ten that gives milliseconds.
UNITS = {"s": 3, "ms": 0, "us": -3, "ns": -6}
ABSENT: Any = object()

_OF_THE_RESULT = frozenset(Result.__struct_fields__) - {"key", "config", "facts", "specialization"}
_GROUPS = ("result", "run", "key", "config", "facts", "specialization")
_DERIVED_COLUMNS = ("config_hash", "environment")
# An unused column that names a GPU, as NAME=VALUE.
_NAMES_A_GPU = re.compile(r"(gfx|cu_num|(gpu|device)_(name|model|arch))=|gpu=\D|arch=(gfx|sm)_?\d")
_REMEMBERED_RUNS = 10_000
_COMMENTED_JSON = re.compile(r"\s*(?://|/\*|#).*\n\s*[\[{]\s*\n")
_WITH_UNIT = re.compile(r"(.*\d)\s*([mnuµμ]?s)", re.I)


class ColumnRole(NamedTuple):
    """A column's cells become `member` of `group`, which is the result, the run, or an object in one."""

    group: str
    member: str
    # What its cells hold; `object` is any JSON value, and `dict` one that may be a whole key or config.
    kind: type = object


def is_table(names: Sequence[str], columns: ColumnFlags) -> bool:
    """Whether these folded names are a header."""
    if columns.latency:
        return folded(columns.latency) in names
    has_config = bool(columns.config) or any(name == "config" or name[:7] == "config." for name in names)
    return "latency_ms" in names and (has_config or {"kernel", "status"} <= set(names))


def why_no_table(source: InputFile) -> str | None:
    """Why no reader took the file, where more can be said than that its format is unknown."""
    if _COMMENTED_JSON.match(source.head):
        return "it begins with a comment, which a JSON document cannot have. Delete that line"
    if not (wanted := source.flags.columns.latency):
        return None
    return f"it has no column {wanted}. Its columns are: {column_names(source) or 'none'}"


def column_names(source: InputFile) -> str:
    header = None if source.first_object else source.header(lambda names: len(names) > 1)
    return ", ".join(list(flattened(source.first_object)) or (header.names if header else []))[:500]


def without_unit(cell: str, columns: ColumnFlags) -> str:
    if not (found := _WITH_UNIT.fullmatch(cell)):
        return cell
    if re.sub("[µμ]", "u", found[2].lower()) != (unit := columns.unit or "ms"):
        raise ValueError(f"the latency {cell[:80]!r} is not in its column's unit, which is {unit}")
    return found[1]


def flattened(members: JsonObject, within: str = "") -> JsonObject:
    """Nested members under dotted names. A member of a key or config stays whole."""
    flat: JsonObject = {}
    for name, value in members.items():
        if type(value) is dict and not _is_whole(within + name):
            flat |= flattened(value, f"{within}{name}.")
        else:
            flat[within + name] = value
    return flat


def _is_whole(name: str) -> bool:
    return name in COLUMNS or ("." in name and f"{name.partition('.')[0]}." in COLUMNS)


@lru_cache(maxsize=256)
def roles_of(header: tuple[str, ...], columns: ColumnFlags) -> tuple[ColumnRole, ...]:
    has_run_ids = "run_id" in map(folded, header) and not columns.latency
    roles = tuple(_role(name, columns, has_run_ids) for name in header)
    is_recased = (whole := " ".join(header)).isupper() or whole.istitle()
    for place, role in enumerate(roles):
        if is_recased and _has_lost_its_case(header[place].strip()):
            raise FormatError(
                f"the header was capitalised, so it does not show whether {header[place]} is of "
                f"{role.member} or {role.member.lower()}. Write {role.group}.NAME, "
                "with NAME as the kernel spells it"
            )
        if role.group and role in roles[:place]:
            raise FormatError(f"the columns {header[roles.index(role)]} and {header[place]} mean the same")
    return roles


def _has_lost_its_case(name: str) -> bool:
    group, _, member = name.partition(".")
    is_upper = group in ("KEY", "CONFIG") and member.isupper()
    return is_upper or (group in ("Key", "Config") and member.istitle() and not member.isupper())


@lru_cache(maxsize=256)
def _folded_names(header: tuple[str, ...]) -> list[str]:
    return [folded(name) for name in header]


def check_columns(header: Sequence[str], columns: ColumnFlags) -> None:
    for flag, patterns in ("--key-column", columns.key), ("--config-column", columns.config):
        for pattern in patterns:
            if not any(_member_for(name, pattern) for name in header):
                raise FormatError(f"{flag} {pattern} matches none of its columns: {', '.join(header)[:500]}")
    for member, name in _named_columns(columns).items():
        if name not in map(folded, header):
            raise FormatError(f"--{member}-column {name} is none of its columns: {', '.join(header)[:500]}")
    if columns.latency and not any(role.group == "config" for role in roles_of(tuple(header), columns)):
        raise FormatError(f"name its config with --config-column. Its columns are: {', '.join(header)[:500]}")


def _named_columns(columns: ColumnFlags) -> dict[str, str]:
    named = {"device": columns.device, "kernel": columns.kernel, "status": columns.status}
    return {member: folded(name) for member, name in named.items() if name}


def _member_for(name: str, pattern: str) -> str | None:
    """The column's name within the key or config, if the pattern matches it or the object around it."""
    if folded(name).startswith(f"{folded(pattern)}."):
        return name[len(pattern.strip()) + 1 :]
    if folded(name) == folded(pattern) or fnmatchcase(folded(name), folded(pattern)):
        return name.rpartition(".")[2]
    return None


def _role(name: str, columns: ColumnFlags, has_run_ids: bool) -> ColumnRole:
    plain = folded(name)
    if plain == folded(columns.latency or "latency_ms"):
        return ColumnRole("result", "latency_ms", float)
    for field, column in (named := _named_columns(columns)).items():
        if plain == column:
            return ColumnRole("run" if field == "device" else "result", field, str)
    for group, patterns in ("key", columns.key), ("config", columns.config):
        for pattern in patterns:
            if member := _member_for(name, pattern):
                return ColumnRole(group, member, object if "." in name else dict)
    group, dot, member = name.strip().partition(".")
    if dot and f"{folded(group)}." in COLUMNS:
        is_text = folded(group) in ("versions", "timing", "gpu")
        return (
            ColumnRole(folded(group), member.lower(), str) if is_text else ColumnRole(folded(group), member)
        )
    if plain in ("key", "config") or (has_run_ids and plain == "specialization"):
        return ColumnRole(plain, plain, dict)
    if not plain or (has_run_ids and plain in _DERIVED_COLUMNS):
        return ColumnRole("", "")
    # In another tool's table, a column such as `stage` or `samples` may mean something else.
    is_ours = plain in ("kernel", "device", "status", "host", "model", "error") or not columns.latency
    if (
        plain not in COLUMNS
        or plain in named
        or not is_ours
        or plain in _DERIVED_COLUMNS
        or (plain == "seq" and not has_run_ids)
    ):
        return ColumnRole("facts", name.strip())
    return ColumnRole("result" if plain in _OF_THE_RESULT else "run", plain, COLUMNS[plain])


class TableReader:
    def __init__(self, columns: ColumnFlags) -> None:
        self._columns = columns
        self._exponent = UNITS[columns.unit or "ms"]
        self._searches: dict[str, LoggedSearch] = {}
        self._gpus: WeakKeyDictionary[LoggedSearch, JsonObject] = WeakKeyDictionary()

    def entry(self, header: tuple[str, ...], values: Sequence[Any], index: int, line: int) -> LogEntry:
        """`values` has `ABSENT` for an empty cell."""
        roles = roles_of(header, self._columns)
        groups: dict[str, JsonObject] = {name: {} for name in _GROUPS}
        for (group, member, kind), value in zip(roles, values, strict=True):
            may_be_null = group != "run" if kind is object else kind is dict and group != "specialization"
            if value is ABSENT or not group or (value is None and not may_be_null):
                continue
            if kind is dict and group == "config" and isinstance(value, str):
                value = _printed_config(value) or value
            if kind is dict and type(value) is dict:
                groups[group] |= value
            elif group in groups:
                groups[group][member] = value
            else:
                groups["run"].setdefault(group, {})[member] = value
        members = groups["result"]
        members.update(key=groups["key"], config=groups["config"], facts=groups["facts"] or None)
        members["specialization"] = groups["specialization"] or None
        members.setdefault("kernel", "")
        search = self._search(groups["run"], is_apart=index >= FIRST_INDEX_APART)
        self._check_one_gpu(search, groups["facts"], line)
        if search.id is None or "seq" not in members:
            members["seq"] = index
        self._set_status_and_latency(members)
        cells = zip(_folded_names(header), values, strict=True)
        content = {name: value for name, value in cells if value is not ABSENT and value is not None}
        return LogEntry(search, Result(**members), line, content)

    def _check_one_gpu(self, search: LoggedSearch, facts: JsonObject, line: int) -> None:
        for name, value in facts.items() if search.id is None else ():
            is_gpu = _NAMES_A_GPU.match(f"{folded(name)}={value}")
            if is_gpu and (first := self._gpus.setdefault(search, {}).setdefault(name, value)) != value:
                raise FormatError(
                    f"{name} is both {first} and {value}, and two GPUs cannot be ranked together. "
                    "Name it with --device-column or --key-column",
                    line,
                )

    def _set_status_and_latency(self, members: JsonObject) -> None:
        latency, word = members.pop("latency_ms", None), members.get("status")
        if isinstance(latency, str):
            latency = _as_number(without_unit(latency, self._columns))
        if latency is not None and type(latency) not in (int, float):
            raise ValueError(f"the latency is not a number: {latency!r:.80}")
        is_timed = latency is not None and math.isfinite(latency)
        status = status_of(word, latency if is_timed else None, self._columns.status)
        if status == "ok" and self._columns.latency and not self._columns.status:
            check_unused(members["facts"] or {})
        if word not in (None, "") and folded(str(word)) != status:
            members.setdefault("source_status", str(word))
        members["status"] = status
        if status == "ok" and not is_timed:
            raise ValueError("the status is ok, but there is no finite latency")
        if status == "ok":
            # In decimal, so that 95.1 us is 0.0951 ms exactly as that would be read.
            scaled = Decimal(repr(latency)).scaleb(self._exponent) if self._exponent else latency
            members["latency_ms"] = float(scaled)
        elif is_timed:
            members["facts"] = (members["facts"] or {}) | {"latency": latency}

    def _search(self, facts: JsonObject, *, is_apart: bool) -> LoggedSearch:
        once = {name: facts.pop(name) for name in ("run_facts", "search_space") if name in facts}
        # Rows that are numbered apart are a run apart, since a run's id comes from its first rows.
        known_as = repr((is_apart, sorted(facts.items())))
        if known_as not in self._searches:
            if len(self._searches) >= _REMEMBERED_RUNS:
                del self._searches[next(iter(self._searches))]
            self._searches[known_as] = _new_search(facts)
        search = self._searches[known_as]
        search.facts = once.get("run_facts", search.facts)
        search.search_space = once.get("search_space", search.search_space)
        return search


def _new_search(facts: JsonObject) -> LoggedSearch:
    members = dict(facts)
    device = members.pop("gpu", {}) | ({"name": members["device"]} if "device" in members else {})
    members["device"] = device or None
    if run_id := members.pop("run_id", None):
        try:
            members["id"] = UUID(run_id)
        except ValueError:  # Not a UUID, so it is the user's own name for the run.
            members.setdefault("group", run_id)
    if "versions" in members:
        members["versions"] = {name: str(version) for name, version in members["versions"].items()}
    try:
        return msgspec.convert(members, LoggedSearch)
    except msgspec.ValidationError as error:
        raise ValueError(f"a fact of the run is invalid: {error}") from None


@lru_cache(maxsize=1024)
def _printed_config(text: str) -> JsonObject | None:
    """A config as Helion or Triton prints it, so that it equals the one from their own logs."""
    if re.match(r"(helion\.)?Config\(", text):
        return helion.parse_config(text)
    return triton_text.parse_config(text) if re.search(r"\bnum_warps: \d", text) else None


def _as_number(text: str) -> Any:
    try:
        return float(text) if text.strip() else None
    except ValueError:
        return text
