"""Whatever happens between and during exports, an archive has each result once."""

import itertools
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.archive import archived, export, opened
from support.commands import error_of, run_command
from support.pruning import copy as copy_database
from support.pruning import prune
from support.records import new_run, result
from support.server import Server
from tunebase import TunebaseError
from tunebase.formats.exporting.archive.folder import locked


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "archive"


def stored(server):
    return sorted((item["run_id"], item["seq"]) for item in server.items("results"))


def parts(folder):
    return sorted(str(path.relative_to(folder / "results")) for path in folder.glob("results/*/*"))


def test_exports_beside_ingest(any_server, folder):
    done = threading.Event()

    def send(run):
        for batch in itertools.takewhile(lambda _: not done.is_set(), range(1000)):
            # Each batch is sent twice, has the outcome of the one before, and is older than it.
            old = {"measured_at": f"{2025 - batch // 50}-01-01T00:00:00Z"}
            begun = result(2 * batch + 1, block=batch + 1, status="unfinished", **old)
            for _ in range(2):
                any_server.post(run, [result(2 * batch, block=batch, **old), begun])

    with ThreadPoolExecutor() as pool:
        senders = [pool.submit(send, new_run()) for _ in range(3)]
        try:
            exports_with_news = 0
            while exports_with_news < 4 and not any(sender.done() for sender in senders):
                exports_with_news += bool(export(any_server, folder))
        finally:
            done.set()
    assert [sender.result() for sender in senders] == [None] * 3
    export(any_server, folder)
    assert archived(folder) == stored(any_server)
    assert export(any_server, folder) == 0


def test_a_kill_at_any_step(server, folder, monkeypatch):
    """A copy of the folder from just before a step is what a kill would leave there."""
    from tunebase.formats.exporting.archive import files, update

    run, copies = new_run(), []
    server.post(run, [result(0, block=0), result(1, block=1, status="unfinished")])
    export(server, folder)
    server.post(run, [result(seq, block=seq - 1) for seq in range(2, 7)])

    def with_a_copy(step):
        def copy_and_step(*arguments):
            copies.append(shutil.copytree(folder, folder.with_name(f"killed-{len(copies)}")))
            return step(*arguments)

        return copy_and_step

    with monkeypatch.context() as patch:
        patch.setattr(files, "BYTES_A_FILE", 1)
        patch.setattr(update, "_RESULTS_A_PAGE", 3)
        patch.setattr(Path, "replace", with_a_copy(Path.replace))
        patch.setattr(shutil, "rmtree", with_a_copy(shutil.rmtree))
        export(server, folder)
    server.post(run, [result(7)])
    assert {export(server, copy) for copy in copies} == {6, 3, 1}  # It goes on from the last full file.
    expected = stored(server)
    assert [copy.name for copy in copies if archived(copy) != expected] == []


def test_results_lie_in_their_month_of_arrival(server, folder):
    run, new_year_us = new_run(), 1_767_225_600 * 10**6
    server.post(run, [result(seq) for seq in range(3)])
    server.query(f"UPDATE results SET received_us = {new_year_us} - 1 + seq")
    export(server, folder)
    with opened(folder) as duck:
        months = duck.execute("select received_month from v_results order by seq").fetchall()
    assert months == [("2025-12",), ("2026-01",), ("2026-01",)]
    for seq in (3, 4):
        server.post(run, [result(seq, measured_at="2025-12-01T00:00:00Z")])
        assert export(server, folder) == 1
    assert [Path(part).name for part in parts(folder)] == ["part-000001.parquet"] * 3


def test_the_command_starts_from_an_empty_database(server, folder):
    command = ("export", "--to", "archive", "--url", server.url)
    assert "Name it with --out" in error_of(*command)
    assert "holds all results" in error_of(*command, "--out", folder, "--kernel", "matmul")
    assert "Exported 0 results" in run_command(*command, "--out", folder).stderr
    with opened(folder) as duck:
        assert duck.execute("select * from v_results").fetchall() == []


def test_a_new_archive_says_what_was_pruned_before_it(server, folder):
    server.post(new_run(), [result(0), result(1, block=32, latency_ms=9.0)])
    prune(server.db)
    said = run_command("export", "--to", "archive", "--out", folder, "--url", server.url).stderr
    assert "Left out: 1 pruned result" in said


def test_an_archive_follows_a_copy_of_its_database(server, folder, tmp_path):
    server.post(new_run(), [result(0)])
    export(server, folder)
    copy_database(server.db, tmp_path / "copy.db")
    with Server(tmp_path / "copy.db") as moved:
        moved.post(new_run(), [result(0)])
        assert export(moved, folder) == 1
        assert archived(folder) == stored(moved)
    pruning = ("db", "prune", "--older-than", "0s", "--yes", "--db", server.db, "--archive")
    assert "older copy" in error_of(*pruning, folder)
    assert "is not an archive" in error_of(*pruning, tmp_path)


def test_pruning_removes_no_result_that_the_files_lack(any_server, folder):
    from tunebase.formats.exporting.archive.holdings import Holdings

    def prune_archived():
        return prune(any_server.db, archive=Holdings(folder))

    run = new_run()
    any_server.post(run, [result(0), result(1, block=32, latency_ms=9.0)])
    export(any_server, folder)
    part = folder / "results" / parts(folder)[0]
    whole = part.read_bytes()
    part.write_bytes(whole[:-1])
    with pytest.raises(TunebaseError, match="cannot be read"):
        prune_archived()
    part.unlink()
    with pytest.raises(TunebaseError, match=f"lacks 1 result .* seq 1 of run {run['id']}"):
        prune_archived()
    # The next export makes a file of the same name, with as many rows of the same run.
    any_server.post(run, [result(2), result(3, block=32, latency_ms=9.0)])
    export(any_server, folder)
    with pytest.raises(TunebaseError, match=r"lacks 1 result .* seq 1 "):
        prune_archived()
    assert any_server.count() == 4
    part.with_name("part-000000.parquet").write_bytes(whole)
    assert prune_archived() == 2


def test_a_folder_that_does_not_fit_is_left_alone(server, folder, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    def assert_refused(message, path=folder):
        before = contents()
        with pytest.raises(TunebaseError, match=message):
            export(server, path)
        assert contents() == before

    server.post(new_run(), [result(0)])
    export(server, folder)
    server.post(new_run(), [result(0)])
    file = folder / "_state.json"
    state = json.loads(file.read_text())
    assert_refused("is a file", file)
    assert_refused("empty folder", folder / "results")
    with locked(folder):
        assert_refused("Another export")
    for message, change in {
        "Upgrade tunebase": {"version": 2},
        "another database": {"database": "other"},
        "older copy": {"until_us": 10**17},
        "damaged": {"until_us": "soon"},
    }.items():
        file.write_text(json.dumps(state | change))
        assert_refused(message)
    file.unlink()
    assert_refused("empty folder")
    file.write_text(json.dumps(state))
    part = folder / "results" / parts(folder)[0]
    whole = shutil.copy(part, tmp_path)
    part.write_bytes(b"cut")
    with pytest.raises(TunebaseError, match="cannot be read"):
        export(server, folder)
    shutil.copy(whole, part)
    assert export(server, folder) == 1
