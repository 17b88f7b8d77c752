"""The list of jobs and models, and the page of one."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import msgspec
from fastapi import APIRouter, Request
from sqlalchemy import Connection

from tunebase._display.close_names import joined
from tunebase._display.shapes import shape_of
from tunebase._model.searches import OUTCOMES
from tunebase_server.analysis.job_totals import RECORDED, JobSearch, SearchTotals, totals_by
from tunebase_server.charts.figures import chosen
from tunebase_server.errors import HttpError
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.listings.misses import misses
from tunebase_server.storage.listings.searches import REPORT_FILTERS
from tunebase_server.storage.reports.jobs import job_gains, job_searches, stored_kernels, stored_problems
from tunebase_server.web.pages.search_tables import READ
from tunebase_server.web.rendering import filters_of, page
from tunebase_server.web.tables import PageColumn, paged

router = APIRouter()


def _member(name: str, title: str) -> PageColumn:
    return PageColumn(name, title, key=attrgetter(f"first.{name}"))


def _names(name: str, title: str) -> PageColumn:
    return PageColumn(name, title, key=lambda totals: totals.names(name) or None)


def _counting(outcome: str) -> Callable[[SearchTotals], int]:
    return lambda totals: totals.outcomes[outcome]


def _shape(search: JobSearch) -> dict[str, Any]:
    return shape_of(msgspec.json.decode(search.key), msgspec.json.decode(search.specialization or "null"))


_SEARCHES = PageColumn("count", "Searches", numeric=True, hint="Each process counts a problem once")
_CONFIGS = PageColumn("configs", "Configs tried", numeric=True)
_REUSED = PageColumn("reused", "Reused", numeric=True, key=_counting("reused"))
_SECONDS = (
    PageColumn("spent_s", "Tuning time", numeric=True),
    PageColumn("saved_s", "Time saved", numeric=True, hint="An estimate, against earlier full searches"),
)
_SUMS = (
    _SEARCHES,
    _REUSED,
    *_SECONDS,
    PageColumn("last_us", "Last search", numeric=True),
)
_JOBS = (
    _member("group", "Job"),
    _names("model", "Model"),
    _names("host", "Hosts"),
    _names("device", "GPU"),
    *_SUMS,
)
_MODELS = (
    _member("model", "Model"),
    PageColumn("jobs", "Jobs", numeric=True, key=lambda totals: len(totals.names("group"))),
    _names("device", "GPU"),
    *_SUMS,
)
_REASONS = (
    _member("outcome", "Outcome"),
    _member("reason", "Why"),
    _names("kernel", "Kernels"),
    _SEARCHES,
    *_SECONDS,
)
_PROBLEMS = (
    _member("kernel", "Kernel"),
    _member("key", "Shape"),
    _member("outcome", "Outcome"),
    _SEARCHES,
    _CONFIGS,
    *_SECONDS,
)
_GAINS = (
    PageColumn("kernel", "Kernel"),
    PageColumn("problems", "Problems", numeric=True),
    PageColumn("against", "Compared with"),
    PageColumn("untuned_ms", "Untuned", numeric=True),
    PageColumn("tuned_ms", "Tuned", numeric=True),
    PageColumn("saved_ms", "Gained", numeric=True),
    PageColumn("speedup", "Speed-up", numeric=True, hint="The geometric mean over its problems"),
    PageColumn("most_speedup", "Largest speed-up", numeric=True),
)


@page(router, "/jobs", "jobs.html")
def jobs_page(request: Request, connection: Connection) -> dict[str, Any]:
    filters = filters_of(request, REPORT_FILTERS)
    found = job_searches(connection, filters)
    jobs, models = (totals_by(found.items, attrgetter(name)) for name in ("group", "model"))
    return {
        "found": found,
        "jobs": paged(request, "jobs", jobs, _JOBS, "-last_us", size=25),
        "models": paged(request, "models", models, _MODELS, "-last_us", size=25),
        "misses": [] if found.items else misses(connection, filters),
    }


@page(router, "/job", "job.html")
def job_page(request: Request, connection: Connection) -> dict[str, Any]:
    filters = _of_job(request)
    found = job_searches(connection, filters, with_compiling=True)
    if not found.items:
        raise HttpError(404, joined(misses(connection, filters)) or "No search matches all of these filters.")
    kernel_columns = (
        _member("kernel", "Kernel"),
        _names("tuner", "Tuner"),
        _SEARCHES,
        _REUSED,
        _CONFIGS,
        PageColumn(
            "compile_s",
            "Compile time",
            numeric=True,
            key=lambda totals: found.compile_s.get(totals.first.kernel),
            hint="Summed over configs. It passes the tuning time if they compiled in parallel.",
        ),
        *_SECONDS,
    )

    def table(name: str, columns: tuple[PageColumn, ...], sort: str, *by: str) -> Any:
        return paged(request, name, totals_by(found.items, attrgetter(*by)), columns, sort, size=15)

    kernels = table("kernels", kernel_columns, "-spent_s", "kernel")
    problems = table("problems", _PROBLEMS, "-spent_s", "problem", "outcome", "reason")
    return {
        "groups": filters.named.get("group", []),
        "models": filters.named.get("model", []),
        "given": filters.named,
        "found": found,
        "totals": SearchTotals(found.items),
        "outcomes": (*OUTCOMES, RECORDED),
        "kernels": kernels,
        "stored_kernels": stored_kernels(connection, (row.first for row in kernels.rows)),
        "reasons": table("reasons", _REASONS, "-count", "outcome", "detail", "reason"),
        "jobs": table("jobs", _JOBS, "-last_us", "group"),
        "problems": problems,
        "stored": stored_problems(connection, (row.first for row in problems.rows)),
        "shape": _shape,
    }


@page(router, "/job/gains", "job_gains.html")
def gains_section(request: Request, connection: Connection) -> dict[str, Any]:
    filters = _of_job(request)
    is_quick = chosen(request.query_params, READ)["read"] == "quick"
    gains = job_gains(connection, filters, is_quick)
    return {
        # They come with the largest gain first within each environment, which keeps environments apart.
        "gains": paged(request, "gains", gains.items, _GAINS, size=15),
        "environments": sorted({gain.environment for gain in gains.items}),
        "gained": sum(gain.problems for gain in gains.items),
        "against": {gain.against for gain in gains.items},
        "kernels": len({gain.kernel for gain in gains.items}),
        "all_kernels": gains.kernels,
        "truncated": gains.truncated,
        "is_quick": is_quick,
    }


def _of_job(request: Request) -> Filters:
    filters = filters_of(request, REPORT_FILTERS, own=READ)
    if not filters.named.keys() & {"group", "model"}:
        raise HttpError(422, "Name a job or a model, as in /job?group=NAME or /job?model=NAME.")
    return filters
