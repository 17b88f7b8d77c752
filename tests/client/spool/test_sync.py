"""`tunebase sync`, and the spool format that every release must read."""

import fcntl
import json
import os
import shutil
import socket
import uuid

import pytest

from support.client_side import log, run_job, spooled_files, stored_seqs
from support.commands import run_command
from support.faulty_proxy import LOSE_REPLY, Answer
from tunebase import Recorder
from tunebase._http.destination import resolve
from tunebase._spool.folder import spool_folder, spool_root
from tunebase._spool.lines import parse


@pytest.fixture
def dead_url():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def run_id():
    return str(uuid.uuid4())


def result(seq, latency_ms=1.5):
    return f'{{"seq":{seq},"kernel":"k","key":{{}},"config":{{}},"status":"ok","latency_ms":{latency_ms}}}\n'


def version_1(run_id, *lines):
    return f'{{"spool":1}}\n{{"run":{{"id":"{run_id}"}}}}\n{"".join(lines)}'


def write_segment(folder, text, name="0001.spool"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
    return folder / name


def test_a_spool_is_carried_from_a_host_with_no_network(url, dead_url, tmp_path):
    script = """
        with tunebase.Recorder(sys.argv[1], host="island") as recorder:
            log(recorder, 30)
            recorder.close(timeout=0)
        print(recorder.run_id)
    """
    run_id = run_job(script, dead_url).stdout.strip()
    before = spooled_files()
    assert "Cannot reach" in run_command("sync", "--url", dead_url, status=1).stderr
    # No local command drains what was meant for a fleet.
    assert f"(for {dead_url})" in run_command("sync").stderr
    assert "--url or --db" in run_command("sync", spool_root(), status=1).stderr
    assert spooled_files() == before

    stick, copy = (shutil.copytree(spool_root(), tmp_path / name) for name in ("stick", "copy"))
    assert "Delivered 30 new" in run_command("sync", stick, "--url", url).stdout
    assert "30 there already" in run_command("sync", copy, "--url", url).stdout
    assert stored_seqs(url, run_id) == list(range(30))
    assert spooled_files(stick) == []


def test_version_1_with_interleaved_runs_and_a_torn_end(url, tmp_path, run_id):
    other = str(uuid.uuid4())
    lines = result(0), f'{{"run":{{"id":"{other}"}}}}\n', result(0), f'{{"use":"{run_id}"}}\n', result(1)
    write_segment(tmp_path / "in", version_1(run_id, *lines, result(2)[:30]))
    write_segment(tmp_path / "in", "", "0002.spool")
    assert "half-written" in run_command("sync", tmp_path / "in", "--url", url).stderr
    assert (stored_seqs(url, run_id), stored_seqs(url, other)) == ([0, 1], [0])
    assert spooled_files(tmp_path / "in") == []


def test_a_cut_at_any_byte_costs_only_the_record_it_hits(run_id):
    data = version_1(run_id, *map(result, range(3))).encode()
    for size in range(len(data) + 1):
        contents = parse(data[:size])
        whole = [line for line in map(result, range(3)) if line.strip().encode() in data[:size]]
        assert [text.decode() + "\n" for batch in contents.batches for text in batch.results] == whole
        assert contents.damaged == []


def test_results_after_a_damaged_run_line_are_not_credited_to_another_run(run_id):
    contents = parse(version_1(run_id, result(0), '{"run":{"id\n', result(1)).encode())
    assert [len(batch.results) for batch in contents.batches] == [1]
    assert len(contents.damaged) == 2


def test_refused_and_damaged_records_are_set_aside_and_block_nothing(url, tmp_path, run_id):
    lines = result(0), result(1, latency_ms=-1), '{"seq":2,"ker\n', result(3)
    write_segment(tmp_path / "in", version_1(run_id, *lines))
    write_segment(tmp_path / "in", version_1("not an id", result(0)), "0000.spool")
    done = run_command("sync", tmp_path / "in", "--url", url, status=1)
    assert "2 new" in done.stdout
    assert "2 refused; 1 damaged" in done.stdout
    assert stored_seqs(url, run_id) == [0, 3]

    kept = "".join(path.read_text() for path in sorted((tmp_path / "in" / "refused").iterdir()))
    bad_run, negative, damaged = map(json.loads, kept.splitlines())
    assert (bad_run["run"], len(bad_run["results"])) == ({"id": "not an id"}, 1)
    assert (negative["results"][0]["seq"], negative["reason"].partition(":")[0]) == (1, "latency_ms")
    assert damaged["line"] == '{"seq":2,"ker'


def test_newer_and_locked_segments_are_left_alone(url, tmp_path, run_id):
    newer = write_segment(tmp_path / "in", '{"spool":2}\nanything\n')
    locked = write_segment(tmp_path / "in", version_1(run_id, result(0)), "0002.spool")
    write_segment(tmp_path / "in", version_1(run_id, result(1)), "0003.spool")
    with locked.open() as writer:
        fcntl.flock(writer, fcntl.LOCK_EX)
        done = run_command("sync", tmp_path / "in", "--url", url, status=1)
    assert "newer tunebase" in done.stderr
    assert "running processes" in done.stderr
    assert spooled_files(tmp_path / "in") == [newer, locked]
    assert stored_seqs(url, run_id) == [1]


def test_sync_waits_out_a_busy_server(url, proxy, tmp_path, run_id):
    write_segment(tmp_path / "in", version_1(run_id, result(0)))
    proxy.faults.extend([Answer(503), LOSE_REPLY])
    run_command("sync", tmp_path / "in", "--url", proxy.url)
    assert stored_seqs(url, run_id) == [0]


def test_folders_of_different_destinations_are_not_mixed(url, tmp_path, run_id):
    for name in "a", "b":
        write_segment(tmp_path / "in" / name, version_1(run_id, result(0)))
        (tmp_path / "in" / name / "destination.txt").write_text(f"/{name}.db\n")
    assert "different destinations" in run_command("sync", tmp_path / "in", "--url", url, status=1).stderr
    assert stored_seqs(url, run_id) == []


def test_a_recorder_uploads_another_hosts_segment_only_once_it_is_old(url, run_id):
    segment = write_segment(spool_folder(resolve(url)), version_1(run_id, result(0)))
    with Recorder(url) as recorder:
        log(recorder, 1)
        assert recorder.flush()
        assert stored_seqs(url, run_id) == []
        os.utime(segment, (0, 0))
        assert recorder.flush()
    assert stored_seqs(url, run_id) == [0]
