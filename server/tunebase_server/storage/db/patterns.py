"""Kernel patterns as SQL that means the same on both databases."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, and_, exists, or_
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from tunebase._model.patterns import as_glob, is_pattern
from tunebase_server.storage.db.schema import kernels

_AS_LIKE = str.maketrans({"*": "%", "?": "_", "%": r"\%", "_": r"\_", "\\": r"\\"})


class _Matches(FunctionElement[bool]):
    """Takes a text, a glob and its LIKE pattern. SQLite's LIKE ignores case, and Postgres has no GLOB."""

    inherit_cache = True


@compiles(_Matches)
def _compile_matches(element: _Matches, compiler: SQLCompiler, **options: Any) -> str:
    text, glob, like = element.clauses
    operator, pattern = ("GLOB", glob) if compiler.dialect.name == "sqlite" else ("LIKE", like)
    return f"({compiler.process(text, **options)} {operator} {compiler.process(pattern, **options)})"


def is_kernel(wanted: Sequence[str], name: ColumnElement[str] = kernels.c.name) -> ColumnElement[bool]:
    """A condition on a kernel's name: any of these names or patterns means the row."""
    named = kernels.alias()
    by_pattern = (
        and_(
            ~exists().where(named.c.name == each),
            _Matches(name, as_glob(each), each.translate(_AS_LIKE)),
        )
        for each in filter(is_pattern, wanted)
    )
    return or_(name.in_(wanted), *by_pattern)
