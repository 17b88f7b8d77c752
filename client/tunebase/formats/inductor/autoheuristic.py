"""AutoHeuristic's log: a line of JSON, and then a CSV row for each timing of a choice."""

import re
from collections.abc import Iterator, Sequence

from tunebase._model.records import Device, JsonObject, Result
from tunebase._tuners.triton_text import parse_value
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.inductor.searches import milliseconds, outcome
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import FormatError

_OUTCOME = ("choice", "feedback")
_TRITON_CHOICE = re.compile(
    r"type=triton_BLOCK-M=(?P<BLOCK_M>\d+)_BLOCK-K=(?P<BLOCK_K>\d+)_BLOCK-N=(?P<BLOCK_N>\d+)"
    r"_numstages=(?P<num_stages>\d+)_numwarps=(?P<num_warps>\d+)"
)


def _is_header(names: Sequence[str]) -> bool:
    return tuple(names[-2:]) == _OUTCOME


def detect(source: InputFile) -> bool:
    return {"name", "numerical_features", "categorical_features"} <= source.first_object.keys()


def read(source: InputFile) -> Iterator[LogEntry]:
    if not detect(source):
        raise FormatError("it does not begin with AutoHeuristic's line of JSON")
    about = source.first_object
    starts = [line.number for line in source.quietly().lines() if '"numerical_features"' in line.text]
    if len(starts) > 1:
        raise FormatError("a second log begins here. Import each log as a file of its own", starts[1])
    facts: JsonObject = {name: about[name] for name in ("device_capa", "shared_memory") if name in about}
    search = LoggedSearch(tuner="autoheuristic", device=_device(source), facts=facts)
    for row in source.rows(_is_header, "feedback"):
        with source.guard(row):
            key = dict(zip(row.header[:-2], map(parse_value, row.fitted()), strict=False))
            config, time_ms = _config(row["choice"]), milliseconds(row.real("feedback"))
            result = Result(seq=row.index, kernel=about["name"], key=key, config=config, **outcome(time_ms))
            yield LogEntry(search, result, row.number, [about["name"], key, config, repr(time_ms)])


def _device(source: InputFile) -> Device | None:
    """Inductor's own place for the log is `autoheuristic/GPU/NAME.txt`, in its cache."""
    folders = source.path.absolute().parent.parts[-3:] if source.path else ()
    if len(folders) == 3 and folders[0].startswith("torchinductor") and folders[1] == "autoheuristic":
        return Device(name=folders[2].replace("_", " "))
    return None


def _config(choice: str) -> JsonObject:
    """A template choice gets the config that Inductor's other logs give it."""
    if not choice:
        raise ValueError("choice is empty")
    if tiling := _TRITON_CHOICE.fullmatch(choice):
        return {"backend": "triton"} | {name: int(value) for name, value in tiling.groupdict().items()}
    if choice.startswith("extern_"):
        return {"backend": "extern", "call": choice.removeprefix("extern_")}
    return {"choice": choice}
