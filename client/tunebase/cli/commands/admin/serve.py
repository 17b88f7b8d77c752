"""`tunebase serve`."""

from typing import Annotated

import typer

from tunebase._http.server_seam import server
from tunebase.cli.options import DbOption, option


def serve(
    db: DbOption = None,
    host: Annotated[
        str | None, option("--host", "HOST", "Where to listen. Default: TUNEBASE_HOST, else 127.0.0.1.")
    ] = None,
    port: Annotated[
        int | None, option("--port", "PORT", "Default: TUNEBASE_PORT, else 8750.", min=0, max=65535)
    ] = None,
    workers: Annotated[
        int | None, option("--workers", "N", "How many server processes to run.", min=1)
    ] = None,
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="Allow listening beyond loopback with no token.")
    ] = False,
) -> None:
    """Run the server. It makes or upgrades the schema as it starts."""
    server().serve(db=db, host=host, port=port, workers=workers, no_auth=no_auth)
