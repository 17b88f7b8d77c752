"""The `AUTOTUNE` tables that Inductor prints, and the choices that it reports as failed before them."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from tunebase._model.records import Timing
from tunebase._tuners import inductor
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.inductor.console_tables import HEADING, NO_TABLE, AutotuneTable, tables_of
from tunebase.formats.inductor.searches import (
    CHOICES_FACT,
    CONSOLE,
    SHOWN_CHOICES,
    FailedChoice,
    LoggedChoices,
    TimedChoice,
    dimensions,
    entries_of,
    logged_shape,
)
from tunebase.formats.io.source import InputFile

_LEAST_SECONDS_OF_TIMING = 0.05
_MOST_ERRORS = 20
_ERROR_CHARS = 300
_NO_CONFIG = "failures that name no whole config (their messages are in the run's fact `errors`)"
_setting_names = re.compile(r"\w+(?==)").findall


def is_own(text: str) -> bool:
    return "AUTOTUNE" in text and HEADING.search(text) is not None


def detect(source: InputFile) -> bool:
    """The first table may come after any amount of other output."""
    return any(is_own(line.text) for line in source.lines())


def read(source: InputFile) -> Iterator[LogEntry]:
    for rank, table in tables_of(source):
        if table.fault or table.is_ambiguous or not table.rows:
            source.skip(NO_TABLE, len(table.failures))
        if table.fault and not table.is_ambiguous:
            source.report.bad_row(source.label, table.fault[0].number, table.fault[1])
            source.skip("of a mangled table", max(0, len(table.rows) - 1))
        elif table.rows and not table.is_ambiguous:
            with source.guard(table.rows[0].line):
                yield from entries_of(source, CONSOLE, _search(source, table, rank))


def _search(source: InputFile, table: AutotuneTable, rank: int | None) -> LoggedChoices:
    sizes = [shape.strip().split("x") if shape.strip() else [] for shape in table.sizes.split(",")]
    strides, dtypes = table.inputs.get("strides"), table.inputs.get("dtypes")
    key = inductor.inputs_key(
        table.op,
        sizes,
        map(dimensions, re.findall(r"\[[^\]]*\]", strides)) if strides else None,
        map(str.strip, dtypes.split(",")) if dtypes else None,
    )
    names = [row.name for row in table.rows]
    # Releases that print dtypes take the minimum on a GPU; those before them may not.
    statistic = "median" if any(name.startswith("cpp_") for name in names) else "min" if dtypes else None
    facts = {**table.footer, CHOICES_FACT: names, **({} if rank is None else {"rank": rank})}
    if table.footer.get("num_choices", math.inf if len(names) == SHOWN_CHOICES else 0) > len(names):
        facts["lists_losers"] = False
    if table.lacks_failures:
        facts["reports_failures"] = False
    search = LoggedSearch(
        tuner=inductor.TUNER,
        timing=Timing(statistic=statistic) if statistic else None,
        facts=facts,
    )
    logged = LoggedChoices(search, table.op, key, logged_shape(key["sizes"]))
    # Equal timings may still be fresh. A search read from the cache takes almost no time and prints no stats.
    seconds = table.footer.get("autotuning_time", _LEAST_SECONDS_OF_TIMING)
    if table.follows_stats or (table.follows_stats is None and seconds >= _LEAST_SECONDS_OF_TIMING):
        logged.fresh_timing_evidence = (rank, seconds)
    for place, row in enumerate(table.rows):
        choice = inductor.template_choice(table.op, key, row.name, row.description)
        logged.timed.append(TimedChoice(place, row.line.number, choice, row.time_ms))
    if errors := _add_failures(source, table, logged):
        facts["errors"] = dict(errors.most_common(_MOST_ERRORS))
    return logged


def _add_failures(source: InputFile, table: AutotuneTable, logged: LoggedChoices) -> Counter[str]:
    """Add the failures that are results of their own, and count the messages of the others."""
    errors: Counter[str] = Counter()
    for failure in table.failures:
        if not failure.description:
            source.skip(_NO_CONFIG)
            errors[failure.error[:_ERROR_CHARS]] += 1
            continue
        # Most errors do not name the template, but each template has its own settings.
        names = _setting_names(failure.description)
        alike = (row.name for row in table.rows if _setting_names(row.description) == names)
        name = failure.template or next(alike, "triton_")
        choice = inductor.template_choice(table.op, logged.key, name, failure.description)
        times = [timed.time_ms for timed in logged.timed if timed.choice.config == choice.config]
        if not times:
            logged.failed.append(FailedChoice(failure.line.number, choice, failure.status, failure.error))
        elif math.inf in times:  # Older releases list the choice too, and that row is its result.
            errors[failure.error[:_ERROR_CHARS]] += 1
        else:  # It worked here, so it failed in a search that printed no table.
            source.skip(NO_TABLE)
    return errors
