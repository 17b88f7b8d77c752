"""Nothing is lost and nothing counts twice, whatever happens to the process that logs."""

import signal
import uuid

import psutil

from support.client_side import log, run_job, spooled_files, start_job, stored_seqs, wait_until
from support.commands import run_command
from support.faulty_proxy import LOSE_REPLY, Answer
from tunebase import Client, Recorder
from tunebase._spool.folder import spool_root

LOG_AND_DIE = """
    recorder = tunebase.Recorder(sys.argv[1])
    log(recorder, 200)
    print(recorder.run_id, flush=True)
    die()
"""


def counts_by_run(group, *destination, **named):
    with Client(*destination, **named) as client:
        return sorted(run["results"] for run in client.runs(group=group))


def test_the_next_recorder_delivers_what_a_killed_one_logged(url, proxy):
    proxy.otherwise = Answer(503)
    run_id = run_job(LOG_AND_DIE, proxy.url, status=-signal.SIGKILL).stdout.strip()
    assert stored_seqs(url, run_id) == []

    proxy.otherwise = None
    with Recorder(proxy.url):
        wait_until(lambda: not spooled_files())
    assert stored_seqs(url, run_id) == list(range(200))


def test_a_kill_between_commit_and_reply_doubles_nothing(url, proxy):
    proxy.otherwise = LOSE_REPLY
    with start_job(LOG_AND_DIE.replace("die()", "input()"), proxy.url) as job:
        run_id = job.stdout.readline().strip()
        wait_until(lambda: stored_seqs(url, run_id))
        job.kill()

    proxy.otherwise = None
    assert "there already" in run_command("sync", "--url", proxy.url).stdout
    assert stored_seqs(url, run_id) == list(range(200))
    assert spooled_files() == []


def test_eight_ranks_share_a_folder_and_half_are_killed(url, proxy):
    proxy.faults.extend([LOSE_REPLY, Answer(503), None] * 4)
    group = str(uuid.uuid4())
    script = """
        with tunebase.Recorder(sys.argv[1], group=sys.argv[2]) as recorder:
            print(flush=True)
            sys.stdin.read()
            log(recorder, 500)
            recorder.flush(0.3)
            log(recorder, 500)
            if int(sys.argv[3]) % 2:
                die()
    """
    ranks = [start_job(script, proxy.url, group, rank) for rank in range(8)]
    for rank in ranks:
        rank.stdout.readline()
    for rank in ranks:
        rank.stdin.close()
    for rank in ranks:
        with rank:
            assert "Traceback" not in rank.stderr.read()
    assert [rank.returncode for rank in ranks] == [0, -signal.SIGKILL] * 4

    run_command("sync", "--url", proxy.url)
    assert counts_by_run(group, url) == [1000] * 8
    assert spooled_files() == []


FORK_WHILE_LOGGING = """
    import multiprocessing, threading

    with tunebase.Recorder(**{sys.argv[1]: sys.argv[2]}, group=sys.argv[3]) as recorder:
        busy = threading.Thread(target=log, args=(recorder, 3000))
        busy.start()
        children = [
            multiprocessing.get_context("fork").Process(target=log, args=(recorder, count))
            for count in (0, 10, 20, 30)
        ]
        for child in children:
            child.start()
        if os.fork() == 0:
            log(recorder, 40)
            sys.exit()
        for child in children:
            child.join()
            assert child.exitcode == 0
        assert os.wait()[1] == 0
        busy.join()
        assert recorder.close(timeout=60)
"""


def test_a_forked_child_is_a_run_of_its_own(url):
    group = str(uuid.uuid4())
    run_job(FORK_WHILE_LOGGING, "url", url, group)
    assert counts_by_run(group, url) == [10, 20, 30, 40, 3000]


def test_a_forked_child_leaves_the_database_to_its_parent(tmp_path):
    run_job(FORK_WHILE_LOGGING, "db", tmp_path / "local.db", "job")
    assert counts_by_run("job", db=tmp_path / "local.db") == [10, 20, 30, 40, 3000]


def test_a_living_child_does_not_keep_its_dead_parents_results_locked(url, proxy):
    proxy.otherwise = Answer(503)
    script = """
        recorder = tunebase.Recorder(sys.argv[1])
        log(recorder, 20)
        run_id = recorder.run_id
        if os.fork():
            die()
        print(run_id, flush=True)
        sys.stdin.read()
    """
    with start_job(script, proxy.url) as job:
        run_id = job.stdout.readline().strip()
        job.wait()
        proxy.otherwise = None
        run_command("sync", "--url", proxy.url)
        assert stored_seqs(url, run_id) == list(range(20))


def test_a_full_disk_costs_only_what_was_logged_meanwhile(url):
    # A limit on file size fails writes as a full disk does, partial ones included.
    script = """
        from resource import RLIMIT_FSIZE, getrlimit, setrlimit

        with tunebase.Recorder(sys.argv[1]) as recorder:
            log(recorder, 5)
            roomy = getrlimit(RLIMIT_FSIZE)
            setrlimit(RLIMIT_FSIZE, (100, roomy[1]))
            log(recorder, 20)
            setrlimit(RLIMIT_FSIZE, roomy)
            log(recorder, 5)
            recorder.close(timeout=60)
        print(recorder.run_id, recorder.dropped)
    """
    job = run_job(script, url)
    run_id, dropped = job.stdout.split()
    assert dropped == "20"
    assert job.stderr.count("results are being dropped") == 1
    assert "lost 20 results" in job.stderr
    assert stored_seqs(url, run_id) == [*range(5), *range(25, 30)]
    assert spooled_files() == []


def test_a_spool_that_cannot_be_made_does_not_stop_the_job(url, tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TUNEBASE_SPOOL", str(tmp_path / "file" / "spool"))
    with Recorder(url) as recorder:
        log(recorder, 3)
    assert recorder.dropped == 3
    assert "TUNEBASE_SPOOL" in caplog.text


def test_a_long_outage_holds_few_files_open(url, proxy, monkeypatch):
    monkeypatch.setattr("tunebase._spool.writer._SEGMENT_BYTES", 1000)
    proxy.otherwise = Answer(503)
    with Recorder(proxy.url) as recorder:
        log(recorder, 200)
        held = [file for file in psutil.Process().open_files() if file.path.startswith(str(spool_root()))]
        assert len(held) <= 11 < len(spooled_files())
        proxy.otherwise = None
        assert recorder.close(timeout=60)
    assert stored_seqs(url, recorder.run_id) == list(range(200))
