"""HTTP to a destination, with every failure turned into an error that says what to do."""

import gzip
import os
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
import msgspec

from tunebase._http.client_pool import ClientPool
from tunebase._http.destination import Destination
from tunebase._http.server_seam import server
from tunebase._model.errors import TunebaseError
from tunebase._model.lazy import import_lock, make_forks_wait
from tunebase._model.records import JsonObject, Receipt
from tunebase._model.version import __version__

_TIMEOUT = httpx.Timeout(60, connect=5)
_UNTIMED_READ = httpx.Timeout(**_TIMEOUT.as_dict() | {"read": None})
_GZIP_FROM_BYTES = 4096
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

AnswerT = TypeVar("AnswerT")

# The embedded servers that are open, and the process of each. Holding them here also keeps a forked
# child from finalising its parent's.
_embedded: dict[ExitStack, int] = {}

make_forks_wait()  # Now, before a background thread opens a connection.


class ListingPage(msgspec.Struct):
    """One page of a listing. `next` is the cursor of the following page."""

    items: list[JsonObject]
    next: str | int | None = None


class RefusalReason(msgspec.Struct):
    """One entry of a 422's `errors`."""

    index: int | None = None
    member: str | None = None
    message: str = ""


class _ErrorBody(msgspec.Struct):
    detail: str
    errors: list[RefusalReason] = []


class RequestError(TunebaseError):
    """A request failed. `status` is None if no answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.faults: list[RefusalReason] = []
        self.retry_after_s: float | None = None

    @property
    def is_transient(self) -> bool:
        """Whether the same request may well succeed later."""
        return self.status is None or self.status in (408, 429) or self.status >= 500

    @property
    def blames_content(self) -> bool:
        """Whether the body was too large or invalid, rather than the token, URL or gateway wrong."""
        return self.status in (413, 422)


class UnreachableError(RequestError):
    """No connection could be made."""


def inherited_a_database() -> bool:
    """Whether this process was forked while serving a database. SQLite is unsafe to use after that."""
    return any(pid != os.getpid() for pid in list(_embedded.values()))


def load_server() -> None:
    """Import the server's packages, or say which is missing."""
    with import_lock():
        server()


class Connection:
    """Opens on first use, and again after a fork or `close`. Threads may share it."""

    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._clients: ClientPool | None = None
        self._server: ExitStack | None = None

    def open(self) -> ClientPool:
        self._forget_parent()
        with self._lock:
            if self._clients is None:
                url, token = self._address()
                headers = {"User-Agent": f"tunebase/{__version__}"}
                if token:
                    headers["Authorization"] = f"Bearer {token}"
                is_https = url.startswith("https:")
                try:
                    with import_lock():
                        self._clients = ClientPool(
                            base_url=url,
                            headers=headers,
                            timeout=_TIMEOUT,
                            # Certificates load slowly, and with no redirects plain HTTP never needs them.
                            verify=httpx.create_ssl_context(verify=is_https),
                            trust_env=is_https or httpx.URL(url).host not in _LOOPBACK,
                        )
                except (httpx.InvalidURL, ImportError, OSError, ValueError) as error:
                    raise TunebaseError(
                        f"Cannot set up a connection to {url} ({type(error).__name__}). "
                        "Check the URL, and any proxy and certificate variables."
                    ) from None
            return self._clients

    def close(self) -> None:
        self._forget_parent()
        with self._lock:
            if self._clients is not None:
                self._clients.close()
            if self._server is not None:
                self._server.close()
                del _embedded[self._server]
            self._clients = self._server = None

    def get(
        self,
        path: str,
        params: Mapping[str, str | list[str]],
        answer: type[AnswerT],
        *,
        is_timed_by_server: bool = False,
    ) -> AnswerT:
        timeout = _UNTIMED_READ if is_timed_by_server else _TIMEOUT
        return self._request("GET", path, answer, params=params, timeout=timeout)

    def post(
        self, path: str, body: bytes, answer: type[AnswerT], *, is_timed_by_server: bool = False
    ) -> AnswerT:
        timeout = _UNTIMED_READ if is_timed_by_server else _TIMEOUT
        headers = {"Content-Type": "application/json"}
        if len(body) >= _GZIP_FROM_BYTES and self.destination.url:
            body = gzip.compress(body, compresslevel=1)
            headers["Content-Encoding"] = "gzip"
        return self._request("POST", path, answer, content=body, headers=headers, timeout=timeout)

    def delete(self, path: str, answer: type[AnswerT]) -> AnswerT:
        return self._request("DELETE", path, answer)

    def post_results(self, run: bytes, results: list[bytes]) -> Receipt:
        """Send a run and its results, each already encoded."""
        return self.post("/v1/results", b'{"run":%b,"results":[%b]}' % (run, b",".join(results)), Receipt)

    def _forget_parent(self) -> None:
        if self._pid != os.getpid():
            self._pid, self._lock = os.getpid(), threading.Lock()
            self._clients = self._server = None

    def _address(self) -> tuple[str, str | None]:
        if self.destination.db is None:
            return self.destination.label, self.destination.token
        if inherited_a_database():
            raise TunebaseError(
                "A forked process cannot open a database while its parent has one open. "
                "Run `tunebase serve` and use its URL, or start processes with spawn."
            )
        stack = ExitStack()
        _embedded[stack] = os.getpid()
        try:
            with import_lock():
                embedded = server().embedded(self.destination.db)
            url, token = stack.enter_context(embedded)
        except BaseException:
            del _embedded[stack]
            raise
        self._server = stack
        return url, token

    def _request(self, method: str, path: str, answer: type[AnswerT], **options: Any) -> AnswerT:
        where = self.destination.label
        try:
            response = self.open().request(method, path, **options)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise UnreachableError(self._redacted(f"Cannot reach {where}: {error}.")) from None
        except httpx.HTTPError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise RequestError(self._redacted(f"No answer from {where}: {cause}.")) from None
        except (httpx.InvalidURL, UnicodeError) as error:
            raise TunebaseError(f"That request cannot be sent: {error}.") from None
        if not response.is_success:
            raise self._refusal(response)
        try:
            return msgspec.json.decode(response.content, type=answer)
        except (msgspec.DecodeError, UnicodeError):
            raise RequestError(
                f"{where} does not answer like a tunebase server. Check the URL.", response.status_code
            ) from None

    def _refusal(self, response: httpx.Response) -> RequestError:
        status, where = response.status_code, self.destination.label
        try:
            body = msgspec.json.decode(response.content, type=_ErrorBody)
        except (msgspec.DecodeError, UnicodeError):
            body = _ErrorBody(response.reason_phrase)
        summary = f"{where} answered {status}: {body.detail.rstrip('.')}."
        if status == 401 and "TUNEBASE_TOKEN" not in body.detail:
            message = f"{summary} {'Check' if self.destination.token else 'Set'} TUNEBASE_TOKEN."
        elif (status in (404, 405) and body.detail == response.reason_phrase) or status < 400:
            message = f"{summary} Is that the URL of a tunebase server?"
        elif status in (400, 404, 422) and body.detail != response.reason_phrase:
            message = body.detail
        else:
            message = summary
        error = RequestError(self._redacted(message), status)
        error.faults = body.errors
        error.retry_after_s = _seconds_from_now(response.headers.get("Retry-After", ""))
        return error

    def _redacted(self, message: str) -> str:
        """A gateway's error text may quote the request's headers."""
        token = self.destination.token
        return message.replace(token, "<token>") if token and len(token) >= 8 else message


def _seconds_from_now(retry_after: str) -> float | None:
    if retry_after.replace(".", "", 1).isdecimal():
        return float(retry_after)
    try:
        moment = parsedate_to_datetime(retry_after)
    except ValueError:
        return None
    return max(0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
