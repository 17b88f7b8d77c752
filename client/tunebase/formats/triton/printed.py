"""What Triton prints under `TRITON_PRINT_AUTOTUNING=1`: winners and failures, with no timings."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from tunebase._model.identity import canonical_json, text_hash
from tunebase._model.records import JsonObject, Result
from tunebase._tuners.triton_text import parse_value, parse_whole_config
from tunebase.formats.importing.entries import LogEntry, LoggedSearch
from tunebase.formats.io.source import InputFile
from tunebase.formats.io.text import TextLine
from tunebase.formats.triton.cache import key_from_values

_TRIAL = re.compile(r"Autotuning kernel (\w+) with config (.*)")
_FAILURE = re.compile(r"Autotuning failed with ?(.*)")
_SUMMARY_START = re.compile(r"Triton autotuning for function [\w.:()]+(?:,| finished)")
# Newer releases print this on four lines, and older ones on one, without the key.
_SUMMARY = re.compile(
    r"Triton autotuning for function (?:\w+\([\w.]*:)?(?P<kernel>[\w.]+)\)?"
    r"(?:,\n.*?with key as (?P<key>\(.*\)),\n.*?|,? )finished after (?P<seconds>\d+\.\d+)s(?:,\n.*?|; )"
    r"best config selected: (?P<config>[^;\n]*);"
)
_SUMMARY_LINES = 4
# A line break is written apart from its text, so two processes can share a line.
_before_each_message = re.compile(r"(?=Autotuning (?:kernel|failed with)|Triton autotuning for)").split
_MOST_ERROR_LINES = 40
_MANGLED = (
    "Triton's summary is not whole here. Import the output as it was printed: not cut, wrapped, newest "
    "first or inside JSON strings"
)
_MIXED = (
    "it is not known which config failed here, since the line that names it is missing or several "
    "processes printed at once. Give each line its rank, as `torchrun --tee 3` does"
)
_UNTIMED = "tried configs, for which Triton prints no timing"
_UNFINISHED = "of a search that printed no winner, so its key is not known"


@dataclass
class _PrintedTrial:
    line: TextLine
    kernel: str
    config: str
    error: list[str] = field(default_factory=list)


@dataclass
class _RankSearch:
    """What one rank has printed since its last winner."""

    trials: list[_PrintedTrial] = field(default_factory=list)
    summary: list[TextLine] = field(default_factory=list)
    error_goes_on: bool = False
    is_mixed: bool = False


def is_own(text: str) -> bool:
    return "utotuning " in text and bool(_TRIAL.search(text) or _SUMMARY_START.search(text))


def detect(source: InputFile) -> bool:
    return any(is_own(line.text) for line in source.lines())


def read(source: InputFile) -> Iterator[LogEntry]:
    ranks: dict[int | None, _RankSearch] = defaultdict(_RankSearch)
    repeats: Counter[str] = Counter()
    for whole in source.lines():
        state = ranks[whole.rank]
        pieces = _before_each_message(whole.text)[1:] if "utotuning " in whole.text else []
        for line in [whole._replace(text=piece) for piece in pieces] or [whole]:
            with source.guard(line):
                if summary := _take(source, state, line):
                    trials, state.trials = state.trials, []
                    yield from _entries(source, line, summary, trials, state.is_mixed, repeats)
    for state in ranks.values():
        source.skip(_UNFINISHED, len(state.trials))
        if state.summary:
            source.bad(state.summary[-1], _MANGLED)


def _take(source: InputFile, state: _RankSearch, line: TextLine) -> re.Match[str] | None:
    """Note what the line says, and return the summary that it completes."""
    text = line.text.rstrip()
    goes_on, state.error_goes_on = state.error_goes_on, False
    if tried := _TRIAL.match(text):
        if first := next(iter(state.trials), None):  # Every process begins with the same config.
            state.is_mixed |= first.kernel != tried[1] or first.config == tried[2]
        state.trials.append(_PrintedTrial(line, tried[1], tried[2]))
    elif failure := _FAILURE.match(text):
        if not state.trials or state.trials[-1].error:
            raise ValueError(_MIXED)
        state.trials[-1].error.append(failure[1])
        state.error_goes_on = "out of resource" not in text
    elif _SUMMARY_START.match(text) or (state.summary and text):
        if state.summary and _SUMMARY_START.match(text):
            source.bad(state.summary[0], _MANGLED)
            state.summary, state.is_mixed = [], True
        state.summary.append(line)
        summary = _SUMMARY.match("\n".join(each.text.rstrip() for each in state.summary))
        if summary or len(state.summary) == _SUMMARY_LINES:
            start, state.summary = state.summary[0], []
            if summary is None:
                source.bad(start._replace(may_be_cut=line.may_be_cut), _MANGLED)
                source.skip(_UNFINISHED, len(state.trials))
                state.trials = []
        return summary
    elif goes_on and len(error := state.trials[-1].error) < _MOST_ERROR_LINES:
        error.append(text)
        state.error_goes_on = True
    return None


def _entries(
    source: InputFile,
    line: TextLine,
    summary: re.Match[str],
    trials: list[_PrintedTrial],
    is_mixed: bool,
    repeats: Counter[str],
) -> Iterator[LogEntry]:
    kernel, winner, rank = summary["kernel"], parse_whole_config(summary["config"]), line.rank
    said = text_hash(canonical_json([rank, kernel, summary["key"], summary["seconds"], winner]))
    repeats[said] += 1
    identity = text_hash(f"{said} {repeats[said]}")[:12]
    if summary["key"] is None:
        # Triton tunes once for each key, so each search is of another problem.
        key = {} if source.flags.key else {"unknown_key": identity}
    else:
        values = parse_value(summary["key"])
        key = key_from_values(values) if isinstance(values, list) else {"printed_key": summary["key"]}
    facts: JsonObject = {"autotuning_time": float(summary["seconds"]), "lists_losers": False}
    facts |= ({} if trials else {"reports_failures": False}) | ({} if rank is None else {"rank": rank})
    search = LoggedSearch(tuner="triton", facts=facts)
    results = [(line, Result(seq=0, kernel=kernel, key=key, config=winner, status="selected"))]
    failed = [trial for trial in trials if trial.error]
    for seq, trial in enumerate(failed, 1):
        with source.guard(trial.line):
            if is_mixed or trial.kernel != kernel:
                raise ValueError(_MIXED)
            config, error = parse_whole_config(trial.config), "\n".join(trial.error).strip()
            result = Result(
                seq=seq, kernel=kernel, key=key, config=config, status="compile_error", error=error
            )
            if "out of resource" in error:
                result.status = "out_of_resources"
            results.append((trial.line, result))
    if any(result.config == winner for _, result in results[1:]):
        source.skip("named as the winner only because every config failed")
        del results[0]
    source.skip(_UNTIMED, sum(not trial.error and trial.config != summary["config"] for trial in trials))
    for where, result in results:
        yield LogEntry(search, result, where.number, [identity, result.config])
