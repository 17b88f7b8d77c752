"""Prints docs/reference/commands.md from the commands' own help. `make docs` writes the page."""

import inspect
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import typer

from tunebase.cli import app
from tunebase.cli.examples import EXAMPLES

# An option that this many commands have alike is described once.
_SHARED_BY = 4
_OPENING = """<!-- Written by `make docs` from the commands' help. Change the help, not this page. -->

# Commands

This page lists every command and option, as `tunebase COMMAND --help` does.
[The command line](cli.md) explains what the commands have in common:
where the data is, filters, output and exit statuses.
"""


def _commands(group: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{path}{name} ")
        else:
            yield path + name, command


def _parameters(command: Any) -> list[tuple[str, str]]:
    context = typer.Context(command)
    records = (parameter.get_help_record(context) for parameter in command.params)
    return [
        (re.sub(r" <[\w\[\]]+>$", "", name), " ".join(meaning.split()))
        for name, meaning in filter(None, records)
    ]


def _prose(text: str) -> str:
    """Escape what Markdown would take for emphasis, outside code."""
    return re.sub(r"`[^`]*`|([*<])", lambda match: f"\\{match[1]}" if match[1] else match[0], text)


def _items(parameters: list[tuple[str, str]]) -> str:
    return "\n".join(f"- `{name}`: {_prose(meaning)}" for name, meaning in parameters)


def page() -> str:
    commands = dict(_commands(typer.main.get_command(app)))
    uses = Counter(each for command in commands.values() for each in _parameters(command))
    shared = [each for each, count in uses.items() if count >= _SHARED_BY]
    parts = [_OPENING.strip(), ", ".join(f"[`{name}`](#{name.replace(' ', '-')})" for name in commands)]
    parts += ["## Shared options", _items(shared)]
    for name, command in commands.items():
        parameters = _parameters(command)
        examples = "".join(f"tunebase {line}\n" for line in EXAMPLES[name])
        common = ", ".join(
            f"`{re.findall('--[a-z-]+', each[0])[0]}`" for each in parameters if each in shared
        )
        parts += [f"## `{name}`", _prose(inspect.cleandoc(command.help)), f"```bash\n{examples}```"]
        parts.append(_items([each for each in parameters if each not in shared]))
        parts.append(common and f"[Shared options](#shared-options): {common}.")
    return "\n\n".join(filter(None, parts))


if __name__ == "__main__":
    print(page())
