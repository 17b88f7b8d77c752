"""The client's only import of the server package, made on first use."""

from typing import TYPE_CHECKING

from tunebase._model.errors import TunebaseError

if TYPE_CHECKING:
    from tunebase_server.entry import ServerCommands


def server() -> "ServerCommands":
    """What `serve`, `db`, `token` and `--db` need of the server."""
    try:
        from tunebase_server.entry import ServerCommands
    except ModuleNotFoundError as error:
        raise TunebaseError(
            f"This needs the server's packages, and {error.name} is missing. In tunebase's clone, run "
            "pip install '.[server]', or name a running server with --url or TUNEBASE_URL."
        ) from error
    return ServerCommands()
