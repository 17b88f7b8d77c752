"""Inductor's mm JSON (`TORCHINDUCTOR_MM_LOGGING_FILE`): an array with the choices of each matrix product."""

import re
from collections.abc import Iterator

from tunebase._model.records import JsonObject, Timing
from tunebase._tuners import inductor
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.inductor.searches import (
    LoggedChoices,
    TimedChoice,
    dimensions,
    entries_of,
    milliseconds,
)
from tunebase.formats.io.json_items import JsonItem
from tunebase.formats.io.source import InputFile

_STARTS = re.compile(
    r'(?m)^\s*\[\s*\{\s*(?:"kernel_type"\s*:\s*"[^"]*"\s*,\s*)?"(?:invoke"\s*:\s*")?\([^"]*\)"'
)
# Inductor takes the first two sizes of one operand and the last of the other, whatever they mean.
_AXES = {"bmm": "BMN", "baddbmm": "BMN"}


def detect(source: InputFile) -> bool:
    return _STARTS.search(source.head, 0, 2000) is not None


def read(source: InputFile) -> Iterator[LogEntry]:
    for item in source.json_items():
        with source.guard(item):
            shapes = [name for name in item.value.keys() if name.startswith("(")]  # noqa: SIM118
            if not shapes and "invoke" not in item.value:
                raise ValueError('the entry has no shape such as "(64, 32, 64)"')
            for shape in shapes:
                yield from entries_of(source, "inductor-mm", _search(source, item, shape))


def _search(source: InputFile, item: JsonItem, shape_text: str) -> LoggedChoices:
    op, choices = item.value.get("kernel_type", ""), item.value[shape_text]
    shape = [inductor.dimension(size) for size in dimensions(shape_text)]
    if len(shape) != 3 or not isinstance(choices, list) or not isinstance(op, str):
        raise ValueError(f"{shape_text[:80]} is not three sizes with a list of choices")
    key: JsonObject = dict(zip(_AXES.get(op, "MKN"), shape, strict=True))
    logged = LoggedChoices(LoggedSearch(tuner=inductor.TUNER, timing=Timing(statistic="min")), op, key, shape)
    for place, stated in enumerate(choices):
        if stated is None:
            source.skip("the mm JSON gives no timing for their backend")
            continue
        with source.guard(item):
            info = dict(stated)
            time_ms = milliseconds(info.pop("time"))
            info["backend"] = str(info.pop("type")).strip().lower()
            if info["backend"] not in ("triton", "cublas"):
                raise ValueError(f"type is {info['backend']!r:.80}, not triton or cublas")
            choice = inductor.template_choice(op, key, info=info)
            logged.timed.append(TimedChoice(place, item.number, choice, time_ms))
    return logged
