import csv
import json

import pytest
from typer.testing import CliRunner

from support.commands import run_command
from support.records import new_kernel, new_run, result
from tunebase import Client
from tunebase.cli import app

SPEC = '''
import torch
import tunebase


def two_stages(config, target):
    """Deeper pipelines gain nothing here."""
    return config | {"stages": min(config["stages"], 2)}


def run(config, x):
    if config["BLOCK"] == 3:
        raise ValueError("BLOCK must be a power of two")
    return x + 1


sweep = tunebase.Sweep(
    name="add",
    keys=[{"N": 4}, {"N": 8}],
    space={"BLOCK": [3, 4, 8, 64], "stages": [2, 3]},
    inputs=lambda key, device: (torch.zeros(key["N"], device=device),),
    run=run,
    rules={"the block fits": lambda config, key, target: config["BLOCK"] <= key["N"]},
    rewrite=two_stages,
)
'''


def printed(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def words(report):
    assert max(map(len, report.splitlines()), default=0) <= 100
    return " ".join(report.split())


@pytest.fixture
def db(tmp_path):
    return tmp_path / "explained.db"


def test_an_own_sweep_names_the_rule_or_the_rewrite(tmp_path, db):
    (spec := tmp_path / "add.py").write_text(SPEC)
    run_command("sweep", spec, "--db", db, "--jobs", 1)
    with Client(db=db) as client:
        verdicts = {
            value: client.explain(kernel="add", value=value)["items"][0]["verdict"]
            for value in ("BLOCK=64", "stages=3", "BLOCK=3", "BLOCK=8")
        }
    assert verdicts["BLOCK=64"]["summary"] == "BLOCK=64 is ruled out by a rule: the block fits."
    assert "by the rewrite: Deeper pipelines gain nothing here" in verdicts["stages=3"]["summary"]
    assert "(it becomes 2)" in verdicts["stages=3"]["summary"]
    assert verdicts["BLOCK=3"]["summary"] == "BLOCK=3 always failed: 2 runtime_error."
    assert "power of two" in " ".join(verdicts["BLOCK=3"]["evidence"])
    assert verdicts["BLOCK=8"]["exclusions"] == [{"by": "rule", "reason": "the block fits", "problems": 1}]
    report = words(printed("explain", "--db", db))
    assert "space 8 configs covered 100.0%: 5 of 5 possible trials (2 problems, 1 run)" in report
    assert "the block fits (removed 3)" in report
    assert "64 ruled out (rule)" in report


def test_helions_real_report_with_its_log_and_alone(real_data, tmp_path, db):
    folder = real_data / "logs" / "helion-1.6.1"
    printed("import", folder, "--db", db)
    asked = ("explain", "--kernel", "row_norm", "--db")
    assert "81 of 232,906,752,000 possible trials" in words(printed(*asked, db))
    assert "slower: at best 29.4% behind" in words(
        printed(*asked, db, "--value", "pid_type=persistent_blocked")
    )
    assert "ruled out by the tuner: grid does not fit" in words(
        printed(*asked, db, "--value", "pid_type=xyz")
    )

    (report,) = folder.glob("search_space.*")
    (alone := tmp_path / report.name).write_bytes(report.read_bytes())
    printed("import", alone, "--db", other := tmp_path / "alone.db")
    with Client(db=other) as client:
        findings = [
            client.explain(kernel="row_norm", value=value)["items"][0]["verdict"]["finding"]
            for value in ("pid_type=flat", "pid_type=xyz", "num_stages=5", "num_threads=4")
        ]
    assert findings == ["untimed", "ruled_out", "never_sampled", "ruled_out"]
    assert "81 of 232,906,752,000 possible trials (1 run)" in words(printed(*asked, other))


def test_out_writes_the_format_of_its_suffix(tmp_path, db):
    with Client(db=db) as client:
        client.post(new_run(), [result(0, block=32), result(1, block=64, latency_ms=2.0)])
    for name in "a.json", "a.csv", "a.txt":
        assert printed("explain", "--db", db, "--out", tmp_path / name) == ""
    assert json.loads((tmp_path / "a.json").read_text())[0]["parameters"][0]["importance"] == 1
    rows = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert [(row["value"], row["finding"]) for row in rows] == [("32", "wins"), ("64", "slower")]
    assert "effect BLOCK 100%" in (report := words((tmp_path / "a.txt").read_text()))
    assert "BLOCK=32 1 1 1.00x BLOCK=64 1 2.00x" in report
    assert "effect" not in printed("explain", "--db", db, "--kernel", "matmul", "--value", "BLOCK=64")


@pytest.mark.parametrize("varied_members", [1, 12])
def test_best_says_shared_members_once_fits_the_page_and_lists_ties(db, varied_members):
    shared = {"dtypes": ["torch.bfloat16"] * 12, "causal": True}
    results = [
        result(
            2 * size + tie,
            key=shared | {f"stride_{number}": 1000 + size for number in range(varied_members)},
            config={"BLOCK": 7000 + 10 * size + tie, "num_warps": 4},
            latency_ms=1 + tie * 0.005,
        )
        for size in (1, 2)
        for tie in (0, 1)
    ]
    with Client(db=db) as client:
        client.post(new_run(), results)
    plain, with_ties = (words(printed("best", "--db", db, *flags)) for flags in ((), ("--ties",)))
    assert [plain.count(each) for each in ("causal=true", "num_warps=4", "bfloat16")] == [1, 1, 12]
    assert [plain.count(each) for each in ("1001", "7010", "7020", "7011")] == [varied_members, 1, 1, 0]
    assert [with_ties.count(each) for each in ("7011", "7021", "+0.5%")] == [1, 1, 2]


def test_causes_silent_sources_and_values_that_were_sampled_once(shared_server):
    kernel, quoted = new_kernel(), "CompilationError: at 3:12:\n    x = f(B)\n        ^\n"
    space = {"dimensions": {"warps": [4]}, "cardinalities": {"BLOCK": 9, "warps": 1, "unroll": 5}}
    reasons = ["range must be a power of 2", "numel (4096) is too large", "numel (8192) is too large"]
    results = [
        result(
            seq, kernel, config={"BLOCK": seq, "warps": 4, "unroll": [0]}, status="compile_error", error=error
        )
        for seq, error in enumerate(quoted + reason for reason in reasons)
    ]
    shared_server.post(new_run(search_space=space, facts={"lists_losers": False}), results)
    command = "explain", "--url", shared_server.url, "--kernel", kernel

    report = words(printed(*command))
    assert f"cause 2 compile_error: {reasons[1]} cause 1 compile_error: {reasons[0]}" in report
    assert "fixed warps=4 sampled only one value of each: unroll[0]=0" in report
    assert "The source of 1 run lists only the fastest configs" in report
    verdict = words(printed(*command, "--value", "warps=4"))
    assert f"A typical compile_error: {reasons[1]} - Another compile_error: {reasons[0]}" in verdict
    assert "may have been tried" in printed(*command, "--value", "BLOCK=7")
