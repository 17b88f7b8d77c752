"""Reads the public surface through public means, and says what a later one breaks.

A surface maps each part (a function, command, route or view) to what it `offers` and what it `requires`.
A later surface is compatible if each part offers no less and requires no more.
"""

import inspect
import re
import typing
from pathlib import Path

import typer.main

import tunebase
from support.records import new_run, result
from tunebase.cli import app

ROOT = Path(__file__).resolve().parents[2]
RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))
VIEWS_OF = {
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'view'",
    "postgres": "SELECT viewname FROM pg_views WHERE schemaname = current_schema()",
}
# OpenAPI leaves the pages out, so they are listed here and tried.
PAGES = (
    "GET /",
    "GET /charts/compile.json?run={run}",
    "GET /charts/convergence.json?run={run}",
    "GET /charts/heatmap.json?run={run}",
    "GET /charts/params.json?run={run}",
    "GET /compare",
    "GET /compare/environments",
    "GET /compare/environments/changes",
    "GET /compare/searches",
    "GET /docs",
    "GET /fleet/slow",
    "GET /kernel?kernel=matmul",
    "GET /kernel/failures?kernel=matmul",
    "GET /kernels",
    "GET /openapi.json",
    "GET /runs",
    "GET /runs/{run}",
    "GET /runs/{run}/results",
    "GET /runs/{run}/searches",
    "GET /runs/{run}/space",
    "GET /sign-in",
    "GET /sql",
    "GET /sql.csv?sql=select+1",
    "POST /sign-in",
    "POST /sign-out",
)
# These take text and check it themselves. Their help lists the choices.
_CHOICES_IN_HELP = {"--from", "--to", "--search", "--latency-unit"}


def breaks(released, current):
    found = []
    for name, old in released.items():
        if name not in current:
            found.append(f"{name} is gone")
            continue
        new = current[name]
        found += [f"{name} lost {each}" for each in old["offers"] if each not in new["offers"]]
        added = [each for each in new.get("requires", ()) if each not in old.get("requires", ())]
        found += [f"{name} now requires {each}" for each in added]
    return found


def read_surface(server):
    """All but the views, which differ by database. It adds a run to the server."""
    run = new_run()
    server.post(run, [result(0)])
    return {
        "python": dict(_python(server.url)),
        "commands": dict(commands(typer.main.get_command(app))),
        "variables": {"documented": _part(_variables())},
        "routes": dict(routes(server.http.get("/openapi.json").json())),
        "pages": {"served": _part(page for page in PAGES if _is_served(server, page.format(run=run["id"])))},
    }


def read_views(server):
    """A column's place counts, since `SELECT *` and `UNION` rely on it."""
    views = server.query(VIEWS_OF["postgres" if server.db.startswith("postgres") else "sqlite"])
    columns = {view: server.sql(f"SELECT * FROM {view} LIMIT 0").json()["columns"] for (view,) in views}
    return {
        view: _part(f"{place}:{name}" for place, name in enumerate(columns[view])) for view in sorted(columns)
    }


def arguments(function):
    """`0:url` may be given first, and `url=` by name."""
    offers, requires = [], []
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            offers.append("*" if each.kind is each.VAR_POSITIONAL else "**")
            continue
        if each.kind is not each.KEYWORD_ONLY:
            offers.append(f"{place}:{each.name}")
        if each.kind is not each.POSITIONAL_ONLY:
            offers.append(f"{each.name}=")
        if each.default is each.empty:
            requires.append(each.name)
    return _part(offers, requires)


def commands(command, path="tunebase"):
    offers, requires = [], []
    positional = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        if each in positional:
            names = [f"argument {positional.index(each)}"]
            offers += names + [f"{names[0]}..."] * (each.nargs == -1)
        else:
            names = [*each.opts, *each.secondary_opts]
            offers += [name if each.is_flag else f"{name}=" for name in names]
            offers += [f"{names[0]} repeated"] * each.multiple
        offers += [f"{names[0]}={choice}" for choice in _choices(each)]
        if each.required:
            requires.append(names[0])
    yield path, _part([*offers, *command.context_settings.get("help_option_names", ())], requires)
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")


def routes(document):
    schemas = document["components"]["schemas"]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {re.sub(r'{[^}]*}', '{}', path)}"
            query = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
            offers = _members({each["name"]: each["schema"] for each in query}, schemas)
            requires = [each["name"] for each in query if each.get("required")]
            body = operation.get("requestBody", {})
            yield route, _part(offers, requires + ["a body"] * body.get("required", False))
            for side, message in (("body", body), ("answer", operation["responses"].get("200", {}))):
                schema = message.get("content", {}).get("application/json", {}).get("schema", {})
                yield from _objects(f"{route} {side}", schema, schemas, is_sent=side == "body")


def _part(offers, requires=()):
    return {"offers": list(dict.fromkeys(offers))} | ({"requires": list(requires)} if requires else {})


def _python(url):
    """Returned objects are named by how a user gets them, since their classes' names are private."""
    yield "tunebase", _part(name for name in tunebase.__all__ if hasattr(tunebase, name))
    for name in tunebase.__all__:
        value = getattr(tunebase, name)
        if isinstance(value, type) and issubclass(value, BaseException):
            yield name, _part(base.__name__ for base in value.__mro__ if base.__module__ == "builtins")
        elif callable(value):
            yield name, arguments(value)
    with (
        tunebase.Client(url) as client,
        tunebase.Recorder(url, device="none", versions={}) as recorder,
        tunebase.capture(url) as capture,
    ):
        objects = {
            "Client()": client,
            "Client().post()": client.post(new_run()),
            "Client().sql()": client.sql("SELECT 1"),
            "Recorder()": recorder,
            "Sweep()": tunebase.Sweep(name="a", keys=[{}], space={"B": [1]}, inputs=print, run=print),
            "capture()": capture,
        }
    for name, value in objects.items():
        members = [each for each in dir(value) if each[0] != "_" or each in ("__enter__", "__exit__")]
        yield name, _part(members)
        for member in members:
            if member[0] != "_" and inspect.ismethod(method := getattr(value, member)):
                yield f"{name}.{member}", arguments(method)
    rewrite, _ = typing.get_args(typing.get_type_hints(tunebase.Sweep)["rewrite"])
    (_, target), _ = typing.get_args(rewrite)
    yield "the target of a Sweep's rules and rewrite", _part(typing.get_type_hints(target))


def _choices(parameter):
    if parameter.type_descriptor.is_choice:
        return [getattr(choice, "value", choice) for choice in parameter.type_descriptor.choices]
    if _CHOICES_IN_HELP.isdisjoint(parameter.opts):
        return []
    listed = re.search(r"[\w-]+(, [\w-]+)+( or [\w-]+)?", parameter.help or "")
    return re.split(", | or ", listed[0]) if listed else []


def _variables():
    """test_variables.py shows that each of them has an effect."""
    manual = "".join(page.read_text() for page in (ROOT / "docs").rglob("*.md"))
    return sorted(set(re.findall(r"TUNEBASE_[A-Z_]+", manual)))


def _is_served(server, page):
    status = server.http.request(*page.split()).status_code
    return status not in (404, 405) and status < 500


def _alternatives(schema, schemas):
    if "$ref" in schema:
        return _alternatives(schemas[schema["$ref"].rpartition("/")[2]], schemas)
    options = schema.get("anyOf") or schema.get("oneOf")
    return [each for option in options for each in _alternatives(option, schemas)] if options else [schema]


def _members(properties, schemas):
    for name, schema in properties.items():
        yield name
        for each in _alternatives(schema, schemas):
            yield from (f"{name}={value}" for value in each.get("enum", ()))


def _objects(path, schema, schemas, is_sent, outer=()):
    """A part for each nested object, so that a new optional object may have required members."""
    for each in _alternatives(schema, schemas):
        if each in outer:
            continue
        properties = each.get("properties", {})
        if properties:
            yield path, _part(_members(properties, schemas), each.get("required", ()) if is_sent else ())
        inner = {f".{name}": member for name, member in properties.items()}
        inner |= {"[]": each.get("items"), ".*": each.get("additionalProperties")}
        for step, member in inner.items():
            if isinstance(member, dict):
                yield from _objects(path + step, member, schemas, is_sent, (*outer, each))
