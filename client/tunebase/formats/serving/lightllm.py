"""LightLLM's config files: a winner for each run-time size. The path gives the kernel, key and GPU."""

import re
from collections.abc import Iterator
from typing import Any

from tunebase._model.records import Device, JsonObject, Result
from tunebase._tuners.triton_text import parse_value
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import FormatError
from tunebase.formats.serving.reading import identified_by_version, maps_sizes_to_configs, versions_of_folder

_NAME = re.compile(r"\{(?P<key>(?:\w+=.*)?)\}_(?P<gpu>.*)\.json", re.IGNORECASE)
# A list has commas of its own.
_NEXT_MEMBER = re.compile(r",(?=\w+=)")
_REVISION = re.compile(r"(.+):(v\d+)")


def detect(source: InputFile) -> bool:
    return _NAME.fullmatch(source.name) is not None and maps_sizes_to_configs(source)


def read(source: InputFile) -> Iterator[LogEntry]:
    name = _NAME.fullmatch(source.name)
    if name is None or source.path is None or " " in name["gpu"]:
        raise FormatError(
            "its name gives the key and GPU, but is not of the form {NAME=VALUE,NAME=VALUE}_GPU.json. "
            "Give it back the name that LightLLM opens"
        )
    pairs = (pair.partition("=") for pair in _NEXT_MEMBER.split(name["key"]) if pair)
    static_key = {member: parse_value(value) for member, _, value in pairs}
    *_, of_version, of_gpu, of_kernel = ("", "", *source.path.resolve().parent.parts)
    kernel, revision = "", None
    if found := _REVISION.fullmatch(of_kernel):
        kernel, revision = found.groups()
    elif of_gpu in (name["gpu"], "all_kernel_configs"):  # Any other folder is only where the file was put.
        kernel = of_kernel
    search = LoggedSearch(
        tuner="lightllm",
        device=Device(name=name["gpu"].replace("_", " ")) if name["gpu"] else None,
        versions=versions_of_folder(of_version),
    )
    entries = []
    # In order of size, so that a copy with its members sorted is the same run.
    for seq, (sizes, config, line) in enumerate(sorted(_configs(source), key=lambda each: each[0])):
        key = static_key | dict(zip(("run_key", "inner_run_key"), sizes, strict=False))
        result = Result(
            seq=seq, kernel=kernel, kernel_hash=revision, key=key, config=config, status="selected"
        )
        entries.append(LogEntry(search, result, line))
    yield from identified_by_version(entries)


def _configs(source: InputFile) -> Iterator[tuple[tuple[int, ...], JsonObject, int]]:
    """Each config with its one or two sizes and its line."""
    for item in source.json_items():
        under: dict[tuple[str, ...], Any] = {(size := str(item.path[0]),): item.value}
        if isinstance(item.value, dict) and any(map(str.isdecimal, item.value)):
            under = {(size, inner): config for inner, config in item.value.items()}
        for sizes, config in under.items():
            if config is None:
                source.skip("LightLLM found no config for the size")
            elif all(map(str.isdecimal, sizes)) and isinstance(config, dict):
                yield tuple(map(int, sizes)), config, item.number
            else:
                source.bad(item, f"{sizes[-1][:40]!r} is not a size with a config")
