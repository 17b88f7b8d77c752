"""`tunebase serve`."""

from typing import Annotated

import typer

from tunebase._http.server_seam import server
from tunebase.cli.options import DbOption, option


def serve(
    db: DbOption = None,
    host: Annotated[
        str | None,
        option("--host", "HOST", "The address to listen on. Default: TUNEBASE_HOST, else 127.0.0.1."),
    ] = None,
    port: Annotated[
        int | None,
        option(
            "--port", "PORT", "The port to listen on. Default: TUNEBASE_PORT, else 8750.", min=0, max=65535
        ),
    ] = None,
    workers: Annotated[
        int | None, option("--workers", "N", "How many server processes to run.", min=1)
    ] = None,
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="Let other hosts connect even though no token has been made.")
    ] = False,
) -> None:
    """Run the server, with its REST API and web pages.

    The server creates or upgrades the database's tables as it starts.
    """
    server().serve(db=db, host=host, port=port, workers=workers, no_auth=no_auth)
