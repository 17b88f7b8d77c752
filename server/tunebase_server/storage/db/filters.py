"""Filters on results, as SQL conditions.

Every filter must hold, and a filter with several values holds for any of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import ColumnElement, Select, Text, func, literal_column, or_, select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from tunebase._model.identity import counts_as_absent, device_identity, names_a_model
from tunebase._model.records import FILE_FACT
from tunebase_server.storage.db.excluded import Counted, Window, is_excluded, result_time
from tunebase_server.storage.db.identities import key_term, member_line, specialization_term
from tunebase_server.storage.db.patterns import is_kernel
from tunebase_server.storage.db.schema import (
    configs,
    environments,
    kernels,
    key_terms,
    problems,
    results,
    run_problems,
    runs,
)

Condition = ColumnElement[bool]
Id = ColumnElement[Any]
Choices = Mapping[str, Sequence[Any]]

KERNEL_COLUMNS = {"kernel": kernels.c.name, "kernel_hash": kernels.c.hash}
_RUN_COLUMNS = {"run": runs.c.uuid, "group": runs.c.run_group} | {
    name: runs.c[name] for name in ("host", "tuner", "algorithm", "model")
}
_USUAL = {"status": "ok", "stage": "screen"}
# A pasted shape can have 30 members, and Postgres takes seconds to plan that many joins.
_MOST_JOINS = 3
_VENDORS = ("", "nvidia", "amd", "amdinstinct")


class _Position(FunctionElement[int]):
    """Where one text stands in another, or 0. Unlike LIKE, it minds letter case on both databases."""

    inherit_cache = True


@compiles(_Position)
def _compile_position(element: _Position, compiler: SQLCompiler, **options: Any) -> str:
    function = func.instr if compiler.dialect.name == "sqlite" else func.strpos
    return compiler.process(function(*element.clauses), **options)


class _FileFact(FunctionElement[str]):
    """The name of the imported file, from the JSON text of a run's facts."""

    type = Text()
    inherit_cache = True


@compiles(_FileFact)
def _compile_file_fact(element: _FileFact, compiler: SQLCompiler, **options: Any) -> str:
    facts = compiler.process(element.clauses, **options)
    if compiler.dialect.name == "sqlite":
        path = f"{facts}, '$.{FILE_FACT}'"
        return f"CASE json_type({path}) WHEN 'text' THEN json_extract({path}) END"
    document = f"CAST({facts} AS json)"
    return (
        f"CASE json_typeof({document} -> '{FILE_FACT}') WHEN 'string' THEN {document} ->> '{FILE_FACT}' END"
    )


RUN_FILE = _FileFact(runs.c.facts)


def file_contains(text: str) -> Condition:
    return RUN_FILE.icontains(text, autoescape=True)


@dataclass(frozen=True)
class Filters:
    named: Choices = field(default_factory=dict)
    key: Choices = field(default_factory=dict)
    config: Choices = field(default_factory=dict)
    tag: Choices = field(default_factory=dict)
    specialization: Choices = field(default_factory=dict)
    # Members that may be the key's or the specialisation's, since pages print the two as one.
    shape: Choices = field(default_factory=dict)
    # Only lists take these two.
    window: Window = field(default_factory=Window)
    excluded: bool | None = None

    def without(self, *names: str) -> "Filters":
        return replace(self, named={name: values for name, values in self.named.items() if name not in names})

    @property
    def names_members(self) -> bool:
        return bool(self.key or self.specialization or self.shape)

    def of_run_problems(self) -> list[Condition]:
        """Conditions on `run_problems` and `runs`, which they also join."""
        return [
            runs.c.id == run_problems.c.run_id,
            *self.of_runs(),
            *self.on_problem(run_problems.c.problem_id),
        ]

    def on_kernel(self, kernel_id: Id) -> list[Condition]:
        return _among(kernel_id, select(kernels.c.id), self.of_kernels())

    def of_kernels(self) -> list[Condition]:
        by_name = [is_kernel(self.named["kernel"])] if "kernel" in self.named else []
        return by_name + self._equalities({"kernel_hash": kernels.c.hash})

    def on_key(self, problem_id: Id) -> list[Condition]:
        """The filters on members of the key and of the specialisation."""
        if not self.names_members:
            return []
        first, *others = (
            (key_terms.alias(), [term(name, value) for term in terms for value in values])
            for terms, choices in (
                ([key_term], self.key),
                ([specialization_term], self.specialization),
                ([key_term, _shown_specialization_term], self.shape),
            )
            for name, values in choices.items()
        )
        matching = select(first[0].c.problem_id).where(first[0].c.term.in_(first[1]))
        for place, (table, terms) in enumerate(others):
            has_it = [table.c.problem_id == first[0].c.problem_id, table.c.term.in_(terms)]
            if place >= _MOST_JOINS:  # A scalar subquery is planned by itself.
                has_it = [select(table.c.term).where(*has_it).limit(1).scalar_subquery().is_not(None)]
            matching = matching.where(*has_it)
        return [problem_id.in_(matching)]

    def on_problem(self, problem_id: Id) -> list[Condition]:
        table = problems.alias()
        # With a key to go by, the kernel is only checked: `+ 0` keeps planners off its far longer index.
        kernel_id = table.c.kernel_id + 0 if self.names_members else table.c.kernel_id
        return _among(problem_id, select(table.c.id), [*self.on_key(table.c.id), *self.on_kernel(kernel_id)])

    def on_config(self, config_id: Id) -> list[Condition]:
        return _among(config_id, select(configs.c.id), self.of_configs())

    def of_configs(self) -> list[Condition]:
        return [or_(*(_config_has(name, value) for value in values)) for name, values in self.config.items()]

    def on_environment(self, environment_id: Id) -> list[Condition]:
        conditions = self._equalities({"environment": environments.c.label})
        if "device" in self.named:
            conditions.append(is_device(self.named["device"], environments.c.device_identity))
        return _among(environment_id, select(environments.c.id), conditions)

    def of_runs(self) -> list[Condition]:
        tags = [
            or_(*(_Position(runs.c.tag_members, member_line(name, value)) > 0 for value in values))
            for name, values in self.tag.items()
        ]
        files = [or_(*map(file_contains, self.named["file"]))] if "file" in self.named else []
        return [*self._equalities(_RUN_COLUMNS), *tags, *files, *self.on_environment(runs.c.environment_id)]

    def of_results(self) -> list[Condition]:
        conditions = self._equalities({"status": results.c.status, "stage": results.c.stage})
        # The planner needs these literal conditions to use the partial indexes of unusual results.
        return conditions + [results.c[name] != literal_column(f"'{_USUAL[name]}'") for name in self.unusual]

    def in_window(self) -> list[Condition]:
        return self.window.on(result_time())

    def of_exclusion(self, counted: Counted) -> list[Condition]:
        return [] if self.excluded is None else [is_excluded()] if self.excluded else counted.results()

    @property
    def unusual(self) -> list[str]:
        """The columns whose usual value the filters rule out: `ok` for status, `screen` for stage."""
        return [name for name, usual in _USUAL.items() if usual not in self.named.get(name, [usual])]

    def _equalities(self, columns: Mapping[str, ColumnElement[Any]]) -> list[Condition]:
        return [column.in_(self.named[name]) for name, column in columns.items() if name in self.named]


def _shown_specialization_term(name: str, value: Any) -> int:
    """`shape_of` gives a prefix to a member whose name the key has too."""
    return specialization_term(name.removeprefix("specialization."), value)


def is_device(wanted: Sequence[str], identity: Id) -> Condition:
    names = [name for device in wanted for name in _spellings(device)]
    # A name with no model number stands for all its architectures.
    families = [_Position(identity, f"{name}(") == 1 for name in names if not names_a_model(name)]
    return or_(identity.in_(names), *families)


def device_matches(wanted: str, device: str) -> bool:
    """Whether the filter `device=wanted` takes in this device."""
    names, identity = _spellings(wanted), device_identity(device)
    return any(
        identity == name or (identity.startswith(f"{name}(") and not names_a_model(name)) for name in names
    )


def _spellings(device: str) -> list[str]:
    return [vendor + device_identity(device) for vendor in _VENDORS]


def _among(column: Id, ids: Select[Any], conditions: list[Condition]) -> list[Condition]:
    return [column.in_(ids.where(*conditions).correlate(None))] if conditions else []


def _config_has(name: str, value: Any) -> Condition:
    if counts_as_absent(name, value):
        return _Position(configs.c.members, member_line(name, None).removesuffix("null\n")) == 0
    return _Position(configs.c.members, member_line(name, value)) > 0
