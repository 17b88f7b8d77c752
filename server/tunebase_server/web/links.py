"""The addresses that pages link to."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request


def url(path: str, parameters: Mapping[str, Any] | None = None, /, **more: Any) -> str:
    """A value of None is left out, and a list repeats its name."""
    given = {name: value for name, value in {**(parameters or {}), **more}.items() if value is not None}
    query = urlencode(given, doseq=True, errors="backslashreplace")
    return f"{path}?{query}" if query else path


def here(request: Request, changes: Mapping[str, Any] | None = None, /, **more: Any) -> str:
    """This page with some parameters changed, or removed by None."""
    kept: dict[str, list[str]] = {}
    for name, value in request.query_params.multi_items():
        kept.setdefault(name, []).append(value)
    return url(quote(request.scope["path"]), {**kept, **(changes or {})}, **more)


def kernel_url(kernel: str, kernel_hash: str | None = None) -> str:
    # Not in the path, where a name such as `..` or `a/b` would not survive.
    return url("/kernel", kernel=kernel, kernel_hash=kernel_hash)


def run_url(run_id: str) -> str:
    return f"/runs/{run_id}"


def job_url(group: str | None = None, model: str | None = None) -> str:
    """The page of one job, or of all the jobs of one model."""
    return url("/job", group=group, model=model)


def problem_url(
    problem_id: int, environment_id: int | None = None, filters: Mapping[str, Any] | None = None
) -> str:
    """With no environment, the page shows the one that has the most results."""
    return url(f"/problems/{problem_id}", {"in": environment_id, **(filters or {})})
