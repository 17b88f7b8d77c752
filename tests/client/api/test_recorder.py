"""What a recorder stores, read back through a real server."""

import gzip
import json
import logging
import socket
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from inspect import signature
from pathlib import Path

import numpy as np
import pytest
import triton

from support.client_side import log, run_job, spooled_files, stored_seqs, wait_until
from tunebase import Client, Recorder, TunebaseError
from tunebase._model.identity import text_hash
from tunebase._model.records import MAX_ERROR_BYTES, MAX_SOURCE_BYTES, Result

SOUND = {"kernel": "matmul", "key": {"M": 512}, "config": {"BLOCK": 64}, "latency_ms": 0.5}


def results_of(url, recorder):
    with Client(url) as client:
        return sorted(client.results(run=recorder.run_id), key=lambda result: result["seq"])


def run_of(url, recorder):
    with Client(url) as client:
        [run] = [run for run in client.runs() if run["run_id"] == recorder.run_id]
    return run


def nested(levels):
    return {"inner": nested(levels - 1)} if levels > 1 else {}


def test_log_takes_every_member_of_a_result():
    assert set(signature(Recorder.log).parameters) - {"self"} == set(Result.__struct_fields__) - {"seq"}


def test_results_and_run_arrive_as_given(url):
    before = datetime.now(UTC)
    with Recorder(url, tuner="triton", model="llama", tags={"team": "a"}, device="NVIDIA H100") as recorder:
        recorder.log(**SOUND, samples=9, stage="final", checked=True, registers=96, kernel_path=Path("/k.py"))
        recorder.log(kernel="matmul", key={}, config={}, status="compile_error", error=ValueError("no"))
        recorder.describe(algorithm="grid", tags={"attempt": 2})

    timed, failed = results_of(url, recorder)
    assert timed.items() >= (SOUND | {"status": "ok", "samples": 9, "stage": "final"}).items()
    assert (timed["checked"], timed["registers"], timed["kernel_path"]) == (True, 96, "/k.py")
    assert before <= datetime.fromisoformat(timed["measured_at"]) <= datetime.now(UTC)
    assert (failed["status"], failed["latency_ms"], failed["error"]) == (
        "compile_error",
        None,
        "ValueError: no",
    )
    run = run_of(url, recorder)
    assert (run["host"], run["device"], run["algorithm"]) == (socket.gethostname(), "NVIDIA H100", "grid")
    assert run["tags"] == {"team": "a", "attempt": 2}
    assert run["versions"]["triton"] == triton.__version__
    assert run["finished_at"] is not None
    assert spooled_files() == []


def test_results_are_posted_with_no_flush(url):
    with Recorder(url) as recorder:
        log(recorder, 3)
        wait_until(lambda: stored_seqs(url, recorder.run_id) == [0, 1, 2])


def test_values_that_json_lacks_are_converted(url):
    key = {"M": np.int64(512), "dtype": np.dtype("float16"), "scale": float("nan"), "shape": (2, np.int8(3))}
    with Recorder(url) as recorder:
        config = triton.Config({"BLOCK": 64}, num_warps=8)
        recorder.log(kernel="核", key=key, config=config, latency_ms=np.float32(0.5), samples=np.int32(3))
        recorder.log(kernel="k", key={"a": float("inf")}, config={"big": 2**70, "none": None}, latency_ms=1)
        recorder.log(kernel="k", key={"a": "\0"}, config={}, status="crashed", error="a\0b\udc80")
        recorder.log(kernel="k", key=nested(32), config={}, status="crashed", error="x" * 10**6 + "why")

    first, second, third, fourth = results_of(url, recorder)
    assert first["key"] == {"M": 512, "dtype": "float16", "scale": "NaN", "shape": [2, 3]}
    assert first["config"] == config.all_kwargs()
    assert (first["kernel"], first["latency_ms"], first["samples"]) == ("核", 0.5, 3)
    assert (second["key"], second["config"]) == ({"a": "Infinity"}, {"big": 2**70, "none": None})
    assert (third["key"], third["error"]) == ({"a": "\\x00"}, "a\\x00b\\udc80")
    assert fourth["key"] == nested(32)
    assert len(fourth["error"]) <= MAX_ERROR_BYTES
    assert fourth["error"].endswith("why")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"latency_ms": float("nan")}, "latency_ms is NaN"),
        ({"latency_ms": float("inf")}, "latency_ms is Infinity"),
        ({"latency_ms": -1}, "latency_ms"),
        ({"latency_ms": "1.5"}, "latency_ms"),
        ({"latency_ms": None}, "needs a latency"),
        ({"status": "timeout"}, "has no latency"),
        ({"status": "fine"}, "status is one of ok, compile_error"),
        ({"spread_ms": float("nan")}, "spread_ms"),
        ({"stage": "last"}, "stage"),
        ({"kernel": ""}, "kernel"),
        ({"kernel": None}, "kernel"),
        ({"key": (512, 512)}, "key"),
        ({"config": "BLOCK=64"}, "config"),
        ({"key": nested(33)}, "key is nested"),
        ({"facts": nested(33)}, "facts is nested"),
        ({"samples": 1.5}, "samples"),
        ({"measured_at": "yesterday"}, "measured_at"),
        ({"kernel_source": b"def k"}, "kernel_source"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_result_raises_at_the_call_and_costs_nothing_else(url, change, named):
    with Recorder(url) as recorder:
        with pytest.raises(TunebaseError, match=named):
            recorder.log(**SOUND | change)
        recorder.log(**SOUND)
    assert stored_seqs(url, recorder.run_id) == [0]


@pytest.mark.parametrize(
    ("facts", "named"),
    [
        ({"device": {"model": "H100"}}, "no 'model'"),
        ({"timing": {"stat": "min"}}, "no 'stat'"),
        ({"versions": {"triton": 3.6}}, "versions"),
        ({"tags": ["a"]}, "tags"),
        ({"host": "h" * 513}, "host"),
    ],
)
def test_a_bad_run_raises_at_once(url, facts, named):
    with pytest.raises(TunebaseError, match=named):
        Recorder(url, **facts)


def test_a_known_fact_cannot_change_and_a_closed_recorder_takes_nothing(url):
    with Recorder(url, model="llama") as recorder:
        recorder.describe(model="llama")
        with pytest.raises(TunebaseError, match="'llama' already"):
            recorder.describe(model="gemma")
        with pytest.raises(TunebaseError, match="no 'colour'"):
            recorder.describe(colour="red")
    with pytest.raises(TunebaseError, match="closed"):
        recorder.log(**SOUND)
    assert recorder.close()
    assert (run_of(url, recorder)["model"], run_of(url, recorder)["results"]) == ("llama", 0)


def test_a_source_travels_once_and_names_its_revision(url, proxy):
    source, huge = f"def kernel(): return '{uuid.uuid4()}'", "#" * (MAX_SOURCE_BYTES + 1)
    with Recorder(proxy.url) as recorder:
        for text in source, source, huge:
            recorder.log(**SOUND, kernel_source=text)
            assert recorder.flush()

    bodies = [gzip.decompress(r.body) if "Content-Encoding" in r.headers else r.body for r in proxy.requests]
    sent = [result.get("kernel_source") for body in bodies for result in json.loads(body)["results"]]
    assert sent == [source, None, None]
    hashes = [result["kernel_hash"] for result in results_of(url, recorder)]
    assert hashes == [text_hash(source), text_hash(source), text_hash(huge)]


def test_threads_and_runs_share_one_spool(url):
    with Recorder(url) as first, Recorder(url) as second, ThreadPoolExecutor(8) as threads:
        list(threads.map(log, [first, second] * 4, [300] * 8))
    assert stored_seqs(url, first.run_id) == stored_seqs(url, second.run_id) == list(range(1200))


def test_requests_stay_out_of_the_jobs_own_log(url, caplog):
    with caplog.at_level(logging.INFO), Recorder(url) as recorder:
        log(recorder, 1)
    assert caplog.records == []


def test_with_nothing_named_results_go_to_the_default_file_even_if_never_closed():
    job = run_job("""
        log(tunebase.Recorder(), 5)
        print(sorted({"torch", "triton"} & set(sys.modules)))
    """)
    assert (job.stdout, job.stderr) == ("[]\n", "")
    with Client() as client:
        [run] = client.runs()
    assert run["results"] == 5
    assert run["finished_at"] is not None


def test_importing_tunebase_loads_nothing_heavy():
    job = run_job(
        "print(sorted({'torch', 'httpx', 'msgspec', 'typer', 'tunebase_server'} & set(sys.modules)))"
    )
    assert job.stdout == "[]\n"
