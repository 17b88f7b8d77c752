"""Reads what vLLM's and SGLang's config files share: a layer in the name, and a winner for each row count."""

import re

from tunebase._model.records import Device, JsonObject, Result
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import FormatError
from tunebase.formats.serving.file_names import selectors_of

# Facts of the run, with which an export gives the file back as it was.
NAME_FACT = "config_file"
VERSION_MEMBER = "triton_version"
# The row counts whose configs spell out `num_ctas: 1`, which a stored config may lack or gain.
ONE_CTA_FACT = "rows_with_num_ctas"

# In SGLang's files of this dtype, null means that CUTLASS beat every Triton config.
CHANNELWISE = "fp8_w8a8_channelwise"
CUTLASS = {"backend": "cutlass"}

_FIRST_SIZE = re.compile(r'\s*\{[^{}]*"\d+"\s*:\s*(\{|null)')
_TRITON_FOLDER = re.compile(r"triton_(\d+(?:[_.]\d+)+)")


def maps_sizes_to_configs(source: InputFile) -> bool:
    return _FIRST_SIZE.match(source.head) is not None


def versions_of_folder(name: str) -> dict[str, str | None] | None:
    found = _TRITON_FOLDER.fullmatch(name)
    return {"triton": found[1].replace("_", ".")} if found else None


def named_layer(source: InputFile) -> JsonObject:
    if (selectors := selectors_of(source.name)) is None:
        raise FormatError(
            "its name gives the layer and GPU, but is not of the form NAME=VALUE,NAME=VALUE.json. "
            "Give it back the name that vLLM or SGLang opens"
        )
    return selectors


def winners_of(source: InputFile, selectors: JsonObject, search: LoggedSearch) -> list[LogEntry]:
    """The file's winners in order of row count, so that a copy with its members sorted is the same run."""
    layer = dict(selectors)
    if device := str(layer.pop("device_name", "")).replace("_", " "):
        search.device = Device(name=device)
    if source.path:
        search.versions = versions_of_folder(source.path.absolute().parent.name)
    search.facts = {NAME_FACT: source.name} if selectors else {}
    entries: dict[int, LogEntry] = {}
    for item in source.json_items():
        rows = str(item.path[0])
        config = CUTLASS if item.value is None and layer.get("dtype") == CHANNELWISE else item.value
        if rows == VERSION_MEMBER:
            search.versions = {"triton": str(item.value)}
            search.facts[VERSION_MEMBER] = str(item.value)
        elif rows.isdecimal() and isinstance(config, dict):
            key = layer | {"M": int(rows)}
            result = Result(seq=int(rows), kernel="", key=key, config=config, status="selected")
            entries[result.seq] = LogEntry(search, result, item.number)
            if config.get("num_ctas") == 1:
                search.facts.setdefault(ONE_CTA_FACT, []).append(result.seq)
        else:
            source.bad(item, f"{rows[:40]!r} is not a token count with a config")
    return [entries[rows] for rows in sorted(entries)]


def identified_by_version(entries: list[LogEntry]) -> list[LogEntry]:
    """Make a run of each copy of a file that the folders of several Triton versions hold."""
    return [
        LogEntry(search, result, line, [search.device and search.device.name, search.versions, *row])
        for search, result, line, _ in entries
        if result and (row := (result.kernel, result.kernel_hash, result.key, result.config))
    ]
