"""`tunebase token`."""

from enum import StrEnum
from typing import Annotated

import typer

from tunebase._display.values import text
from tunebase._http.destination import resolve
from tunebase._http.server_seam import server
from tunebase.cli.commands.admin.db import chosen_db, existing_db
from tunebase.cli.options import DbOption, Format, FormatOption
from tunebase.cli.render.output import TerminalColumn, member_column, note, print_rows

app = typer.Typer(no_args_is_help=True, help="Make, list and revoke access tokens, in the server's database.")


class TokenScope(StrEnum):
    write = "write"
    read = "read"
    admin = "admin"


@app.command()
def create(
    name: Annotated[str | None, typer.Argument(help="Who or what will use it.")] = None,
    scope: Annotated[
        list[TokenScope] | None, typer.Option(help="What it may do; repeatable. Default: write and read.")
    ] = None,
    db: DbOption = None,
) -> None:
    """Make a token and print it. From then on the server requires one."""
    scopes = [str(each) for each in scope or (TokenScope.write, TokenScope.read)]
    chosen = chosen_db(db)
    print(server().create_token(chosen, name or "+".join(scopes), scopes))
    # Naming the database shows a forgotten --db, which would leave the real server open.
    note(
        f"This token is for servers of {resolve(db=chosen).label}, with the scopes {', '.join(scopes)}. "
        "It cannot be shown again. Pass it as TUNEBASE_TOKEN."
    )


@app.command("list")
def list_tokens(output: FormatOption = Format.table, db: DbOption = None) -> None:
    """List tokens, revoked ones too."""
    scopes = TerminalColumn("scopes", lambda row: ", ".join(row["scopes"]))
    times = member_column("created_at", "created"), member_column("revoked_at", "revoked")
    columns = [member_column("id", is_numeric=True), member_column("name"), scopes, *times]
    print_rows(server().list_tokens(existing_db(db)), output, columns, if_empty="No token has been made.")


@app.command()
def revoke(
    token: Annotated[str, typer.Argument(metavar="ID_OR_NAME", help="As `tunebase token list` shows it.")],
    db: DbOption = None,
) -> None:
    """Revoke a token. Every server refuses it by the time this returns."""
    revoked = server().revoke_token(existing_db(db), token)
    note(f"Revoked token {revoked['id']} ({text(revoked['name'])}).")
