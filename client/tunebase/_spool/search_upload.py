"""Posts the reports of searches that a segment holds."""

import logging

from tunebase._http.connection import Connection, RequestError
from tunebase._model.searches import MAX_SEARCHES, SearchReceipt

logger = logging.getLogger("tunebase")


class ReportUpload:
    def __init__(self, searches: list[bytes], connection: Connection) -> None:
        self.waiting = searches
        self._connection = connection
        self._most = MAX_SEARCHES

    def step(self) -> list[tuple[str, bytes]]:
        """Post the first ones. Returns those that the server refused for good, as `set_aside` takes them."""
        some = self.waiting[: self._most]
        try:
            self._connection.post("/v1/searches", b'{"searches":[%b]}' % b",".join(some), SearchReceipt)
        except RequestError as error:
            if error.blames_content:
                if len(some) > 1:
                    self._most = len(some) // 2
                    return []
                self._most = MAX_SEARCHES
                return [(str(error), b'"searches":[%b]' % self.waiting.pop(0))]
            if error.status not in (403, 404, 405):
                raise
            # An older server, or a token that may only read. Neither is worth filling the spool for ever.
            self._connection.get("/healthz", {}, dict)  # A wrong URL fails here too, and loses nothing.
            logger.info("tunebase: the outcomes of searches are not stored. %s", error)
            self.waiting.clear()
        else:
            del self.waiting[: len(some)]
        return []
