"""A search space in words, for `tunebase sweep --dry-run` and `--verbose`."""

from collections.abc import Iterator
from contextlib import closing

from tunebase._display.values import counted, pairs, text
from tunebase._model.records import JsonObject
from tunebase._tuning.process.fork_server import ForkServer
from tunebase.cli.options import Format
from tunebase.cli.render.output import print_rows
from tunebase.sweep.job.options import JobOptions
from tunebase.sweep.spec.targets import parse_target
from tunebase.sweep.worker.planner import Planner
from tunebase.sweep.worker.roles import SWEEP_ROLES

_KEYS_NAMED = 3


def print_dry_run(options: JobOptions, target_name: str | None, output: Format) -> None:
    target = None if target_name is None else parse_target(target_name)
    with (
        closing(ForkServer(SWEEP_ROLES)) as fork_server,
        closing(Planner(fork_server, options.spec, target, options.deadlines)) as planner,
    ):
        outline = planner.outline()
    space, target = outline.search_space, outline.target
    name = target.backend if target.arch is None else f"{target.backend}:{target.arch}"
    if output is not Format.table:
        print_rows([{"kernel": outline.kernel, "target": name, **space}], output, [])
        return
    print(f"{text(outline.kernel)} for {name}: {counted(space['size'], 'config')}")
    for parameter, values in space["dimensions"].items():
        print(f"  {text(parameter)}: {_listed(values)}")
    for parameter, span in space.get("ranges", {}).items():
        print(f"  {text(parameter)}: range({span['start']}, {span['stop']}, {span['step']})")
    print(*restrictions(space), sep="\n")


def restrictions(space: JsonObject) -> Iterator[str]:
    """One line for each, in the order in which they apply."""
    looked_at: int = space.get("sampled") or space["size"]
    if "sampled" in space:
        yield f"The counts are of a random sample of {counted(looked_at, 'config')}."
    if space["rewritten"]:
        yield f"The rewrite changes {counted(space['rewritten'], 'config')}."
    for entry in space["exclusions"]:
        if entry["by"] == "rewrite":
            yield f"  {_values(entry)} becomes {_listed(entry['becomes'])}: {text(entry['reason'])}"
    if space["duplicates"]:
        distinct = looked_at - space["duplicates"]
        yield f"Removing {counted(space['duplicates'], 'duplicate')} leaves {distinct:,}."
    over = f" over {len(space['keys']):,} keys" if len(space["keys"]) > 1 else ""
    for rule in space["rules"]:
        yield f'The rule "{text(rule["reason"])}" removes {counted(rule["removed"], "config")}{over}.'
        for entry in space["exclusions"]:
            if (entry["by"], entry["reason"]) == ("rule", rule["reason"]):
                yield f"  {_values(entry)} is ruled out{_on_keys(space, entry.get('keys'))}"
    for key, remaining in zip(space["keys"], space["remaining"], strict=True):
        yield f"Left for {pairs(key) or 'the key'}: {counted(remaining, 'config')}"


def _values(entry: JsonObject) -> str:
    return f"{text(entry['parameters'][0])} = {_listed(entry['values'])}"


def _listed(values: list[object]) -> str:
    return ", ".join("null" if value is None else text(value) for value in values)


def _on_keys(space: JsonObject, places: list[int] | None) -> str:
    if places is None:
        return ""
    named = "; ".join(pairs(space["keys"][place]) for place in places[:_KEYS_NAMED])
    return f" on {named}" + (f" and {len(places) - _KEYS_NAMED:,} more" if len(places) > _KEYS_NAMED else "")
