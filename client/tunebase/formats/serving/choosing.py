"""Chooses the winners that go into config files, each with a run that stands behind it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tunebase._model.errors import TunebaseError
from tunebase._model.identity import canonical_json
from tunebase._model.records import JsonObject
from tunebase.formats.exporting.selection import Selection

# As in vLLM's kernel, and as in its tuning script.
ROW_COUNTS = ("M", "num_tokens")

_PROBLEM = ("kernel", "kernel_hash", "environment", "key", "specialization")


class ChosenWinner(NamedTuple):
    winner: JsonObject
    # It has what a winner lacks: Triton's patch level, and the name of an imported file.
    run: JsonObject
    # A sweep that was imported with only its token counts as keys has its other columns as facts.
    facts: JsonObject

    @property
    def is_timed(self) -> bool:
        return self.winner.get("latency_ms") is not None


class WinnerChooser:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._client = selection.client
        self._run = cache(lambda run_id: next(self._client.runs(run=run_id), {}))

    def winners(self, *, by_patch_level: bool) -> Iterator[ChosenWinner]:
        """`--status ok` takes only timed winners, and `--status selected` only imported ones."""
        selection = self._selection
        filters = dict(selection.filters)
        statuses = set(filters.pop("status", ()))
        if not statuses <= {"ok", "selected"}:
            raise TunebaseError("Here --status takes ok for timed winners, or selected for imported ones.")
        if statuses == {"selected"}:
            selection.noun = "winner"
            for result in selection.results(**selection.filters):
                selection.count += 1
                yield ChosenWinner(result, self._run(result["run_id"]), {})
            return
        selection.filters = filters
        winners = list(selection.winners())
        imported: dict[str, list[JsonObject]] = defaultdict(list)
        if statuses != {"ok"} and any(winner["latency_ms"] is None for winner in winners):
            # A model selects problems. Their winners may come from any run.
            for result in selection.results(**filters | {"model": None}, status="selected"):
                imported[_problem_of(result)].append(result)
        for winner in winners:
            if not winner["key"].keys() & set(ROW_COUNTS):
                yield ChosenWinner(winner, {}, {})
            elif statuses == {"ok"} and winner["latency_ms"] is None:
                selection.skip("imported with no timing")
            elif winner["latency_ms"] is None and (results := imported.get(_problem_of(winner))):
                chosen = self._imported(winner, results, by_patch_level)
                selection.count += len(chosen) - 1
                yield from chosen
            else:
                problem = {name: winner.get(name) for name in (*_PROBLEM, "config")}
                result = next(selection.results(limit=1, **problem), {})
                run = self._run(result["run_id"]) if result else {}
                yield ChosenWinner(winner, run, result.get("facts") or {})

    def _imported(
        self, winner: JsonObject, results: list[JsonObject], by_patch_level: bool
    ) -> list[ChosenWinner]:
        """Files for Triton 3.3.0 and 3.3.1 share a winner, but each keeps its config."""
        chosen: dict[str | None, ChosenWinner] = {}
        for result in sorted(results, key=lambda each: each["config_hash"] != winner["config_hash"]):
            run = self._run(result["run_id"])
            version = triton_version(run) if by_patch_level else None
            if version not in chosen:
                is_kept = by_patch_level and not winner["pinned"] and self._may_win(result, winner)
                chosen[version] = ChosenWinner(result if is_kept else winner, run, {})
        return list(chosen.values())

    def _may_win(self, result: JsonObject, winner: JsonObject) -> bool:
        if result["config_hash"] == winner["config_hash"]:
            return True
        where = ("kernel", "kernel_hash", "key", "specialization", "device", "versions", "timing")
        configs = self._client.standings(**{name: winner[name] for name in where})["configs"]
        return not any(each["barred"] for each in configs if each["config_hash"] == result["config_hash"])


def triton_version(run: JsonObject) -> str | None:
    version: str | None = (run.get("versions") or {}).get("triton")
    return version


def _problem_of(item: JsonObject) -> str:
    return canonical_json([item.get(name) for name in _PROBLEM])
