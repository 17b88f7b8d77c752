"""Nothing public that a release had may go, or ask more of its callers. Additions are free."""

import json
from typing import Annotated, Literal

import pytest
import typer

from released.surface import RELEASES, arguments, breaks, commands, read_surface, read_views, routes


def saved(release):
    return json.loads((release / "surface.json").read_text())


def test_there_is_a_release_to_hold():
    assert "239110c" in [folder.name for folder in RELEASES]


def test_names_commands_variables_routes_and_pages_stay(release, server):
    released = saved(release)
    current = read_surface(server)
    assert [each for section in current for each in breaks(released[section], current[section])] == []


def test_view_columns_stay(release, shared_server):
    backend = "postgres" if shared_server.db.startswith("postgres") else "sqlite"
    assert breaks(saved(release)[f"{backend} views"], read_views(shared_server)) == []


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (lambda a, b=1, c=2, d=3, **more: None, []),
        (lambda a=0, b=1, *, c=2, **more: None, []),
        (lambda a, b=1, **more: None, ["f lost c="]),
        (lambda a, b=1, *, c=2: None, ["f lost **"]),
        (lambda a, *, b=1, c=2, **more: None, ["f lost 1:b"]),
        (lambda a, c=2, b=1, **more: None, ["f lost 1:b"]),
        (lambda a, /, b=1, *, c=2, **more: None, ["f lost a="]),
        (lambda a, b, *, c=2, **more: None, ["f now requires b"]),
        (lambda a, b=1, *, c=2, d, **more: None, ["f now requires d"]),
    ],
)
def test_a_changed_function_is_noticed(changed, expected):
    released = {"f": arguments(lambda a, b=1, *, c=2, **more: None)}
    assert breaks(released, {"f": arguments(changed)}) == expected
    assert breaks(released, {"g": arguments(changed)}) == ["f is gone"]


def test_a_changed_command_is_noticed():
    def old(form: Annotated[Literal["csv", "json"], typer.Option("--form", "-f")] = "csv"): ...

    def new(form: Annotated[Literal["csv", "text"], typer.Option("--form")], quiet: bool = False): ...

    def surface(function):
        app = typer.Typer()
        app.command()(function)
        return dict(commands(typer.main.get_command(app), "c"))

    assert breaks(surface(old), surface(new)) == ["c lost -f=", "c lost --form=json", "c now requires --form"]


def test_a_changed_route_is_noticed():
    def surface(parameter, member):
        schema = {"type": "array", "items": {"$ref": "#/components/schemas/Item"}}
        operation = {
            "parameters": [{"name": parameter, "in": "query", "schema": {}}],
            "responses": {"200": {"content": {"application/json": {"schema": schema}}}},
        }
        components = {"schemas": {"Item": {"properties": {member: {}}}}}
        return dict(routes({"paths": {"/a": {"get": operation}}, "components": components}))

    assert breaks(surface("limit", "host"), surface("n", "node")) == [
        "GET /a lost limit",
        "GET /a answer[] lost host",
    ]
