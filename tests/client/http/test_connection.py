"""Threads that share one connection."""

from concurrent.futures import ThreadPoolExecutor

import httpcore
import pytest

from support.server import Server
from tunebase import Client


def race(call):
    """The answers of two threads, whose calls meet at the moment when an idle connection expires.

    The first has been given that connection. The second finds it expired, and closes it once it is in use.
    """
    call()
    use, close = httpcore.HTTPConnection.handle_request, httpcore.HTTPConnection.close
    answers, closing = [], []

    def close_now(*_):
        while closing:
            close(closing.pop())

    def use_after_the_other_thread(connection, request):
        patch.setattr(httpcore.HTTPConnection, "handle_request", use)
        patch.setattr(connection, "has_expired", lambda: True)
        patch.setattr(connection, "close", lambda: closing.append(connection))
        with ThreadPoolExecutor(1) as other_thread:
            answers.append(other_thread.submit(call).result())
        request.extensions["trace"] = close_now
        return use(connection, request)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(httpcore.HTTPConnection, "handle_request", use_after_the_other_thread)
        answers.append(call())
    close_now()
    return answers


def test_no_thread_closes_the_socket_of_another(url):
    with Client(url) as client:
        assert race(lambda: list(client.runs(tuner="unused"))) == [[], []]


def test_nor_in_the_client_that_the_tests_use(tmp_path):
    with Server(tmp_path / "a.db") as server:
        assert race(lambda: server.items("runs")) == [[], []]


def test_sockets_are_reused_and_closed(url, monkeypatch):
    sockets, connect = [], httpcore.SyncBackend.connect_tcp

    def connect_and_note(*arguments, **options):
        stream = connect(*arguments, **options)
        sockets.append(stream.get_extra_info("socket"))
        return stream

    monkeypatch.setattr(httpcore.SyncBackend, "connect_tcp", connect_and_note)
    with Client(url) as client:
        for _ in range(5):
            with ThreadPoolExecutor(1) as new_thread:
                new_thread.submit(list, client.runs(limit=1)).result()
        assert len(sockets) == 1
        race(lambda: list(client.runs(limit=1)))
        assert len(sockets) == 2
    assert {socket.fileno() for socket in sockets} == {-1}
