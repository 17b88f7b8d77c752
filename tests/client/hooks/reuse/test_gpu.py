import json
import sys
from pathlib import Path

import pytest

from support.commands import tunebase
from tunebase import Client

pytestmark = pytest.mark.gpu

CACHES = ("TRITON_CACHE_DIR", "HELION_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")


def run_with_empty_caches(script, server, folder):
    job = sys.executable, Path(__file__).parents[1] / "jobs" / script
    variables = {name: str(folder / name) for name in CACHES} | {"TRITON_INTERPRET": "0"}
    done = tunebase("run", "--reuse", "--url", server.url, "--", *job, env=variables)
    print(f"--- {folder.name} process", done.stdout, done.stderr, sep="\n")
    with Client(server.url) as client:
        results = list(client.results())
        for run in client.runs():
            print(run["environment"], run["facts"])
        for best in client.best():
            print(client.winners(kernel=best["kernel"], kernel_hash=best["kernel_hash"], key=best["key"]))
    for result in results:
        print(*(result[member] for member in ("status", "stage", "latency_ms", "config", "error")))
    assert done.returncode == 0
    said = [line for line in done.stderr.splitlines() if line.startswith("tunebase:")]
    return json.loads(done.stdout.splitlines()[-1]), said, results


@pytest.mark.parametrize("tuner", ["triton", "helion"])
def test_a_second_process_times_nothing(tuner, server, tmp_path):
    first, first_said, results = run_with_empty_caches(f"reuse_{tuner}.py", server, tmp_path / "first")
    second, second_said, later = run_with_empty_caches(f"reuse_{tuner}.py", server, tmp_path / "second")
    print(
        f"{tuner}: {first['timings']} timings in {first['seconds']:.2f} s, then {second['timings']} in "
        f"{second['seconds']:.2f} s: {first['seconds'] - second['seconds']:.2f} s saved"
    )
    assert [line.rpartition(";")[0] for line in first_said] == [
        "tunebase: reused 0 winners, missed 1; tuned 1 problem"
    ]
    assert second_said == ["tunebase: reused 1 winner; no config was timed."]
    assert first["timings"] > 1
    assert second["timings"] == 0
    assert later == results
    assert first["is_right"]
    assert second["is_right"]
    assert second["output"] == first["output"]


def test_a_saved_launch_is_swept_and_its_wider_config_serves_it_alone(tmp_path):
    db, launches, bundle = ("--db", tmp_path / "results.db"), tmp_path / "launches", tmp_path / "bundle.json"
    variables = {"TRITON_CACHE_DIR": str(tmp_path / "cache"), "TRITON_INTERPRET": "0"}
    job = "--", sys.executable, Path(__file__).parents[1] / "jobs" / "small_blocks.py"

    def output(*arguments):
        done = tunebase(*arguments, env=variables)
        print(*arguments, done.stdout, done.stderr, sep="\n")
        assert done.returncode == 0
        return done.stdout

    output("run", *db, "--save-launches", launches, "--save-plain", "plain_*", *job, "one")
    output("sweep", launches, *db, "--space", "BLOCK=512")
    output("export", *db, "--to", "bundle", "--out", bundle)
    for source in ["--reuse"], ["--bundle", bundle]:
        blocks = json.loads(output("run", *db, *source, "--wider", "--verbose", *job, "two"))
        assert blocks == {"tuned": [512, 32, 512], "plain": [512, 32, 512]}
