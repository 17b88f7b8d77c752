"""The filter options, such as --kernel and --key, that most commands take."""

import functools
import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import Annotated, Any

import typer

from tunebase._display.shapes import read_shape
from tunebase.cli.options import open_for_reading, parse_pairs

CommandFunction = Callable[..., None]
Filters = dict[str, Any]

_NAMED = {
    "kernel": ("NAME", "this kernel, or those that match a pattern with * and ?"),
    "kernel_hash": ("HASH", "this revision of a kernel"),
    "device": ("NAME", "this GPU model, by its name or a part of that, such as h100"),
    "shape": ("TEXT", "this shape, as tables and pages print it, such as 'M=512 N=512'"),
    "environment": ("LABEL", "this environment"),
    "status": ("STATUS", "this status, such as ok or timeout"),
    "stage": ("STAGE", "this stage: screen, final or copied"),
    "run": ("ID", "this run, by its id or the start of that"),
    "host": ("NAME", "runs on this host"),
    "tuner": ("NAME", "runs of this tuner"),
    "algorithm": ("NAME", "runs of this search algorithm"),
    "model": ("NAME", "runs for this model"),
    "group": ("NAME", "the runs of this job"),
    "file": ("TEXT", "runs imported from a file with this text in its name"),
}
_SINGLE = {
    "since": (
        "TIME",
        "from this time on, such as 2026-03-01 or 2026-03-01T14:00 in UTC, or 7d for 7 days ago",
    ),
    "before": ("TIME", "before this time"),
    "excluded": ("true|false", "what is excluded, or only what is not"),
}
_PAIRS = {
    "key": ("--key", "keys"),
    "specialization": ("--specialization", "specialisations"),
    "config": ("--config", "configs"),
    "tags": ("--tag", "runs"),
}
_UUID_DIGITS = 32

OF_TIME = ("since", "before")
OF_PROBLEMS = ("kernel", "kernel_hash", "device", "environment", "key", "specialization", "shape")
OF_WINNERS = (*OF_PROBLEMS, "config")
OF_RUNS = (*OF_PROBLEMS, "run", "host", "tuner", "algorithm", "model", "group", "file", "tags")
OF_RESULTS = (*OF_RUNS, "config", "status", "stage", *OF_TIME, "excluded")


def with_filters(*names: str, one_each: bool = False) -> Callable[[CommandFunction], CommandFunction]:
    """Give a command an option for each name. Its `filters` parameter receives those that were used.

    A filter that is repeated matches any of its values, unless `one_each` forbids repeating it.
    """

    def decorate(command: CommandFunction) -> CommandFunction:
        @functools.wraps(command)
        def filtered(**arguments: Any) -> None:
            given = {name: value for name in names if (value := arguments.pop(name)) not in (None, [])}
            if "shape" in names and (pasted := list(filter(_is_a_shape, given.get("key", ())))):
                given["key"] = [pair for pair in given["key"] if pair not in pasted]
                shapes = given.get("shape", [])
                given["shape"] = " ".join([*([shapes] if isinstance(shapes, str) else shapes), *pasted])
            for name in given.keys() & _PAIRS:
                pairs = given.pop(name)
                given |= {name: parse_pairs(_PAIRS[name][0], pairs)} if one_each else _members(name, pairs)
            if "run" in given:
                given["run"] = whole_run_ids(given["run"], arguments["url"], arguments["db"], given)
            command(filters=given, **arguments)

        parameters: list[inspect.Parameter] = []
        for parameter in inspect.signature(command).parameters.values():
            is_filters = parameter.name == "filters"
            parameters += [_option(name, one_each) for name in names] if is_filters else [parameter]
        keywords = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
        filtered.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
        filtered.__annotations__ = {parameter.name: parameter.annotation for parameter in keywords}
        return filtered

    return decorate


def whole_run_ids(starts: list[str], url: str | None, db: str | None, filters: Filters) -> list[str]:
    """Expand the starts of run ids, as tables and pages show them, into whole ids."""
    if all(len(start) >= _UUID_DIGITS for start in starts):
        return starts
    of_runs = {name: value for name, value in filters.items() if name in OF_RUNS and name != "run"}

    def whole(start: str) -> str:
        # The other filters settle a start that several runs share.
        found = chain(client.runs(limit=1, run=start, **of_runs), client.runs(limit=1, run=start))
        return next((str(run["run_id"]) for run in found), start)

    with open_for_reading(url, db) as client:
        return [start if len(start) >= _UUID_DIGITS else whole(start) for start in starts]


def single_members(pairs: list[str] | None) -> list[str]:
    """The NAME=VALUE arguments, with each pasted shape taken apart."""
    split = (map("=".join, read_shape(pair)) if _is_a_shape(pair) else [pair] for pair in pairs or ())
    return list(chain.from_iterable(split))


def _is_a_shape(pair: str) -> bool:
    """Whether a --key holds several members, as in `M=512 N=512`. Text may have spaces, so it never does."""
    with suppress(ValueError, RecursionError):
        (_, value), *others = read_shape(pair)
        json.loads(value)
        return bool(others)
    return False


def _members(name: str, pairs: list[str]) -> Filters:
    """Turn NAME=VALUE arguments into filters. A name with several values becomes a list under `key.NAME`."""
    flag = _PAIRS[name][0]
    choices: dict[str, list[Any]] = {}
    for pair in pairs:
        [(member, value)] = parse_pairs(flag, [pair]).items()
        choices.setdefault(member, []).append(value)
    filters: Filters = {name: {member: values[0] for member, values in choices.items() if len(values) == 1}}
    for member, values in choices.items():
        if len(values) > 1:
            filters[f"{flag.removeprefix('--')}.{member}"] = [json.dumps(value) for value in values]
    return filters


def _option(name: str, one_each: bool) -> inspect.Parameter:
    annotation: Any
    if name in _PAIRS:
        flag, what = _PAIRS[name]
        option = typer.Option(flag, metavar="NAME=VALUE", help=f"Only {what} with this member; repeatable.")
        annotation = Annotated[list[str] | None, option]
    else:
        metavar, what = (_NAMED | _SINGLE)[name]
        one_each = one_each or name in _SINGLE
        meaning = f"Only {what}." if one_each else f"Only {what}; repeatable."
        option = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=meaning)
        annotation = Annotated[str | None, option] if one_each else Annotated[list[str] | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
