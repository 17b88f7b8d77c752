"""The options that choose what a command works on, declared once."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from tunebase.cli._options import parse_pairs

Command = Callable[..., None]
Filters = dict[str, Any]

_ONE_VALUE = {
    "kernel": ("NAME", "this kernel"),
    "kernel_hash": ("HASH", "this revision of a kernel"),
    "device": ("NAME", "this GPU model"),
    "environment": ("LABEL", "this environment"),
    "status": ("STATUS", "this status, such as ok or timeout"),
    "stage": ("STAGE", "this stage: screen, final or copied"),
    "run": ("ID", "this run"),
    "host": ("NAME", "runs on this host"),
    "tuner": ("NAME", "runs of this tuner"),
    "algorithm": ("NAME", "runs of this search algorithm"),
    "model": ("NAME", "runs for this model"),
    "group": ("NAME", "the runs of this job"),
}
_PAIRS = {"key": ("--key", "keys"), "config": ("--config", "configs"), "tags": ("--tag", "runs")}

OF_PROBLEMS = ("kernel", "kernel_hash", "device", "environment", "key")
OF_WINNERS = (*OF_PROBLEMS, "config")
OF_RUNS = (*OF_PROBLEMS, "run", "host", "tuner", "algorithm", "model", "group", "tags")
OF_RESULTS = (*OF_RUNS, "config", "status", "stage")


def with_filters(*names: str) -> Callable[[Command], Command]:
    """Put an option for each name in place of a command's `filters`, which gets those that were given."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def filtered(**arguments: Any) -> None:
            given = {name: value for name in names if (value := arguments.pop(name)) not in (None, [])}
            pairs = {name: parse_pairs(_PAIRS[name][0], given[name]) for name in given.keys() & _PAIRS}
            command(filters=given | pairs, **arguments)

        parameters: list[inspect.Parameter] = []
        for parameter in inspect.signature(command).parameters.values():
            parameters += map(_option, names) if parameter.name == "filters" else [parameter]
        keywords = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
        filtered.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
        filtered.__annotations__ = {parameter.name: parameter.annotation for parameter in keywords}
        return filtered

    return decorate


def _option(name: str) -> inspect.Parameter:
    annotation: Any
    if name in _PAIRS:
        flag, what = _PAIRS[name]
        option = typer.Option(flag, metavar="NAME=VALUE", help=f"Only {what} with this member; repeatable.")
        annotation = Annotated[list[str] | None, option]
    else:
        metavar, what = _ONE_VALUE[name]
        option = typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=f"Only {what}.")
        annotation = Annotated[str | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
