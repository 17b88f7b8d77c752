"""A loopback proxy that stands before a real server and injects faults into chosen requests."""

import http.client
import json
import threading
import time
from collections import deque
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class Answer:
    """Answer in the server's place. As a fault, the server never sees the request."""

    status: int
    body: object = field(default_factory=lambda: {"detail": "injected fault"})
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes
    arrived_at: float


LOSE_REQUEST = "close the connection, and tell the server nothing"
LOSE_REPLY = "let the server commit, then close the connection"
STALL = "hold the request until `resume`, then pass it on"


class FaultyProxy:
    """Each request takes the next of `faults`, or else `otherwise`.

    A fault is None (pass it on), an `Answer`, one of the constants above, or a function from the
    `Request` to one of these.
    """

    def __init__(self, upstream_url):
        self.faults = deque()
        self.otherwise = None
        self.requests = []
        self._upstream = urlsplit(upstream_url).netloc
        self._resumed = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.proxy = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.resume()
        self._http.shutdown()
        self._http.server_close()

    def resume(self):
        self._resumed.set()

    def respond(self, request):
        """The answer to send, or None to hang up."""
        self.requests.append(request)
        try:
            fault = self.faults.popleft()
        except IndexError:
            fault = self.otherwise
        if callable(fault):
            fault = fault(request)
        if isinstance(fault, Answer):
            return fault
        if fault is LOSE_REQUEST:
            return None
        if fault is STALL:
            self._resumed.wait()
        try:
            answer = self._forward(request)
        except (OSError, http.client.HTTPException):
            return Answer(502)
        return None if fault is LOSE_REPLY else answer

    def _forward(self, request):
        with closing(http.client.HTTPConnection(self._upstream, timeout=60)) as connection:
            headers = {name: value for name, value in request.headers.items() if name.lower() != "host"}
            connection.request(request.method, request.path, request.body, headers)
            response = connection.getresponse()
            kept = ("content-type", "content-encoding", "retry-after")
            headers = {name: value for name, value in response.getheaders() if name.lower() in kept}
            return Answer(response.status, response.read(), headers)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, dict(self.headers), body, time.monotonic())
        answer = self.server.proxy.respond(request)
        if answer is None:
            return
        payload = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        with suppress(OSError):  # The client may have been killed meanwhile.
            self.send_response(answer.status)
            for name, value in {**answer.headers, "Content-Length": len(payload)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(payload)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass
