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

app = typer.Typer(no_args_is_help=True, help="Make, list and revoke the server's access tokens.")


class TokenScope(StrEnum):
    write = "write"
    read = "read"
    admin = "admin"


@app.command()
def create(
    name: Annotated[
        str | None, typer.Argument(help="A name that says who or what will use the token.")
    ] = None,
    scope: Annotated[
        list[TokenScope] | None,
        typer.Option(help="What the token allows. Repeatable. Default: write and read."),
    ] = None,
    db: DbOption = None,
) -> None:
    """Make a token and print it.

    Once a token exists, the server refuses requests that have none.
    """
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
    """List the tokens, including revoked ones."""
    scopes = TerminalColumn("scopes", lambda row: ", ".join(row["scopes"]))
    times = member_column("created_at", "created"), member_column("revoked_at", "revoked")
    columns = [member_column("id", is_numeric=True), member_column("name"), scopes, *times]
    print_rows(server().list_tokens(existing_db(db)), output, columns, if_empty="No token has been made.")


@app.command()
def revoke(
    token: Annotated[
        str, typer.Argument(metavar="ID_OR_NAME", help="The token's id or name, from `tunebase token list`.")
    ],
    db: DbOption = None,
) -> None:
    """Revoke a token.

    Every server refuses the token by the time this command returns.
    """
    revoked = server().revoke_token(existing_db(db), token)
    note(f"Revoked token {revoked['id']} ({text(revoked['name'])}).")
