"""Refuses an option of one value that is given twice. The parser would silently keep the last."""

from collections import Counter
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption


class _NoRepeatsCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                ctx.fail(f"{max(option.opts, key=len)} takes one value here, and was given {count}.")
        return super().parse_args(ctx, args)


def refuse_repeats(app: typer.Typer) -> None:
    for command in app.registered_commands:
        command.cls = _NoRepeatsCommand
    for group in app.registered_groups:
        if group.typer_instance:
            refuse_repeats(group.typer_instance)
