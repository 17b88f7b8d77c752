"""A search space in words, for `tunebase sweep --dry-run` and `--verbose`."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from tunebase._display.values import counted, pairs, text
from tunebase._model.records import JsonObject
from tunebase._tuning.process.fork_server import ForkServer
from tunebase.cli.options import Format
from tunebase.cli.render.output import print_rows
from tunebase.sweep.job.options import JobOptions
from tunebase.sweep.spec.launches import LaunchFolder
from tunebase.sweep.spec.spec import Target
from tunebase.sweep.spec.targets import parse_target
from tunebase.sweep.spec.widening import is_own
from tunebase.sweep.worker.planner import Planner
from tunebase.sweep.worker.roles import SWEEP_ROLES

_KEYS_NAMED = 3


def print_dry_run(options: JobOptions, target_name: str | None, output: Format) -> None:
    target = None if target_name is None else parse_target(target_name)
    if isinstance(options.spec, LaunchFolder):
        _print_launches(options.spec, target or Target("interpreter"), output)
        return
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


def _print_launches(folder: LaunchFolder, target: Target, output: Format) -> None:
    """A launch's space is the same on any target, so this starts no process."""
    rows: list[JsonObject] = []
    for index, saved in enumerate(folder.launches):
        plan = folder.plan(index, target)
        configs = [plan.configs[each] for each in plan.keys[0].candidates]
        own = [config for config in configs if is_own(saved, config)]
        space = plan.search_space
        names = {"kernel": saved.kernel, "folder": saved.path.name, "baseline": saved.choice}
        rows.append(names | {"own": len(own), "wider": len(configs) - len(own)} | space)
        if output is not Format.table:
            continue
        print(f"{text(saved.kernel)}: {counted(len(configs), 'config')}, {len(own):,} of them its own")
        print(f"  key: {pairs(saved.key)}\n  baseline: {pairs(saved.choice)}")
        for name, values in space["dimensions"].items():
            kept = [
                value for value in values if any(config.get(name) == value for config in (*own, saved.choice))
            ]
            added = [
                each for each in values if each not in kept and any(c.get(name) == each for c in configs)
            ]
            parts = _listed(_in_order(kept)), f"adds {_listed(_in_order(added))}" if added else ""
            print(f"  {text(name)}: {'; '.join(filter(None, parts))}")
        for rule in space["rules"]:
            if rule["removed"]:
                print(f'  The rule "{rule["reason"]}" removes {counted(rule["removed"], "config")}.')
    if output is Format.table:
        print(f"In all: {counted(sum(row['own'] + row['wider'] for row in rows), 'config')}")
    else:
        print_rows(rows, output, [])


def _in_order(values: list[Any]) -> list[Any]:
    return sorted(values) if all(type(value) is int for value in values) else values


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
