"""Revisions against each other, and kernel patterns, on both databases."""

import pytest
from typer.testing import CliRunner

from support.records import new_run, result
from tunebase import Client, TunebaseError
from tunebase._model.patterns import matching_kernels
from tunebase.cli import app

OLD, SLOW, BROKEN = "aaaa1111" * 4, "aaaa2222" * 4, "bbbb3333" * 4


@pytest.fixture
def command(api):
    def command(*arguments, status=0):
        done = CliRunner().invoke(app, [*arguments, "--url", api.url])
        assert done.exit_code == status, (done.output, done.exception)
        return " ".join(f"{done.output} {done.exception or ''}".split())

    return command


def test_revisions_gate_by_hash_and_by_tag(api, kernel, command):
    def post(revision, latency_ms, sizes=(1, 2), status="ok", **facts):
        rows = [
            result(m, kernel, 1, latency_ms, key={"M": m}, kernel_hash=revision, status=status) for m in sizes
        ]
        api.post(new_run(**facts), rows)

    def gate(*arguments, status=0):
        return command("compare", "revisions", *arguments, "--kernel", kernel, status=status)

    post(OLD, 1.0, tags={"branch": "main", "commit": "c1"})
    post(SLOW, 2.0, tags={"pr": "7"})
    post(BROKEN, None, status="compile_error", tags={"pr": "8", "try": "8"})
    post("v1.10", 0.5, sizes=(2, 3))
    post("disjoint", 0.5, sizes=(9,))
    post("elsewhere", 0.5, versions={"triton": "3.7"})
    assert "aaaa1111 -> aaaa2222 M=1 still best keep 1.000 ms 2.000 ms +100.0% slower" in gate(
        OLD, "aaaa22", status=3
    )
    assert "2 slower" in gate("main", "7", status=3)
    assert "2 faster" in gate("pr=7", "commit=c1")
    gate(OLD, SLOW, "--threshold", "150%")
    assert "2 broken" in gate("main", "pr=8", status=3)
    assert "no timed winner on the old side" in gate("pr=8", "main", status=4)
    partly = gate(OLD, "v1.10")
    assert "1 missing, 1 faster" in partly
    assert "1 problem that only the new side has" in partly
    gate(OLD, "v1.10", "--strict", status=3)
    assert "nothing was compared" in gate(OLD, "disjoint", status=4)
    assert "share no environment" in gate(OLD, "elsewhere", status=4)
    assert "no revision or tag 'v1.1'" in gate(OLD, "v1.1", status=4)
    assert "may mean" in gate(OLD, "aaaa", status=1)
    assert "'pr=8', 'try=8'" in gate(OLD, "8", status=1)
    assert "the same results" in gate("main", OLD, status=1)
    assert "No kernel matches" in command("compare", "revisions", OLD, SLOW, "--kernel", "no?e*", status=4)

    # A change outside the kernel's source leaves its hash alone.
    post(OLD, 2.0, tags={"pr": "9"})
    assert "1.000 ms 2.000 ms +100.0% slower" in gate("main", "pr=9", status=3)
    assert "1.000 ms 2.000 ms +100.0% slower" in gate(OLD, "pr=9", status=3)
    post(OLD, None, status="wrong_result", tags={"pr": "10"})
    assert "2 broken" in gate("main", "pr=10", status=3)
    post("mended", 1.0, tags={"pr": "7"})
    assert "2 problems that a later revision" in gate("main", "pr=7")


@pytest.fixture
def sides(api, kernel):
    """Posts a revision's configs, each as a latency, a latency with its spread, or a failure."""

    def post(revision, *configs):
        def row(block, outcome):
            if isinstance(outcome, str):
                return result(block, kernel, block, status=outcome, kernel_hash=revision)
            latency_ms, spread_ms = outcome if isinstance(outcome, tuple) else (outcome, 0)
            noise = {"spread_ms": spread_ms, "samples": 5}
            return result(block, kernel, block, latency_ms, kernel_hash=revision, **noise)

        run = new_run(versions={"triton": revision})
        api.post(run, [row(*each) for each in enumerate(configs)])

    return post


def test_a_change_that_noise_hides_is_no_all_clear(api, kernel, command, sides):
    def gate(new, *arguments, status=0):
        versions = "triton=1.0", f"triton={new}"
        return command("compare", "versions", *versions, "--kernel", kernel, *arguments, status=status)

    sides("1.0", 4.985, 6.0)
    sides("2.0", (21.1, 25.0), 30.0)
    shown = gate("2.0", status=4)
    assert "+323.3% unclear" in shown
    assert "noise could explain" in shown
    gate("2.0", "--threshold", "400%")
    asked = {"old": "triton=1.0", "new": "triton=2.0", "kernel": kernel}
    assert "is <strong>unclear</strong>" in api.http.get("/compare/environments/changes", params=asked).text

    sides("3.0", (5.0, 25.0), 30.0)
    assert "+0.3% same" in gate("3.0")

    # The winners are alike, but the old one may have fallen far behind.
    sides("4.0", (9.0, 25.0), 5.0)
    assert "+80.0% unclear" in gate("4.0")
    assert "0 old winners to replace" in gate("4.0", "--strict", status=4)


@pytest.mark.parametrize(
    ("configs", "verdict", "wrong_configs"),
    [
        *(
            ((status, 1.0), "broken", 0)
            for status in ("crashed", "timeout", "runtime_error", "compile_error")
        ),
        (("wrong_result", 1.0), "broken", 1),
        ((1.0, "wrong_result"), "broken", 1),
        ((1.0, 2.0, "wrong_result"), "same", 0),
        ((1.0, "timeout"), "same", 0),
        (("out_of_resources", 1.0), "same", 0),
    ],
)
def test_what_worked_and_now_fails_is_broken(api, kernel, sides, configs, verdict, wrong_configs):
    sides("1.0", 1.0, 2.0, "wrong_result")
    sides("2.0", *configs)
    api.items("best", kernel=kernel)  # Stored winners must not settle it.
    asked = {"old": "triton=1.0", "new": "triton=2.0", "kernel": kernel}
    answer = api.http.get("/v1/compare/environments", params=asked).json()
    [item] = answer["items"]
    assert (item["verdict"], item["wrong_configs"], item["new_ms"]) == (verdict, wrong_configs, 1.0)
    assert answer["outcome"] == ("fail" if verdict == "broken" else "pass")
    assert "no config works" not in api.http.get("/compare/environments/changes", params=asked).text


def test_patterns_mean_the_same_in_sql_and_in_python(api, kernel):
    names = ["a_b", "axb", "A_b", "a%b", "a[x]b", "a\\b", "a\N{GREEK SMALL LETTER MU}b", "s*", "sum"]
    api.post(new_run(), [result(seq, kernel + name) for seq, name in enumerate(names)])
    meanings = {
        "*": names,
        "a_*": ["a_b"],
        "A*": ["A_b"],
        "?%b": ["a%b"],
        "a[x]*": ["a[x]b"],
        "a\\*": ["a\\b"],
        "a?b": [name for name in names if name[0] == "a" and len(name) == 3],
        "s*": ["s*"],
        "s**": ["s*", "sum"],
        "a?": [],
    }
    for pattern, meant in meanings.items():
        assert matching_kernels([pattern], names) == set(meant), pattern
        for route in ("best", "results", "kernels"):
            found = {item["kernel"] for item in api.items(route, kernel=kernel + pattern)}
            assert found == {kernel + name for name in meant}, (route, pattern)
        assert len(api.items("runs", kernel=kernel + pattern)) == bool(meant)


def test_commands_take_patterns(api, kernel, command, tmp_path):
    a, b, c, every = (kernel + end for end in "abc*")
    rows = [(a, 1), (a, 2), (b, 1), (b, 2), (c, 2)]
    api.post(new_run(), [result(seq, name, block, block) for seq, (name, block) in enumerate(rows)])
    for arguments in (["best"], ["results"], ["explain"], ["compare", "runs"], ["export", "--to", "bundle"]):
        shown = command(*arguments, "--kernel", every)
        assert all(name in shown for name in (a, b, c)), arguments
        missed = command(*arguments, "--kernel", f"{kernel}z*", status=int(arguments == ["explain"]))
        assert f"No kernel matches '{kernel}z*'" in missed, arguments
    for figure in ("heatmap", "params"):
        refused = command("plot", figure, "--kernel", every, "--out", str(tmp_path / "f.html"), status=1)
        assert f"Name one of: '{a}', '{b}', '{c}'" in refused
    assert f"Name one of: '{a}'" in command("suggest", "--kernel", every, status=1)
    assert "BLOCK=2" in command("suggest", "--kernel", f"*{c[1:]}", "--key", "M=512")
    assert "No kernel matches" in command("suggest", "--kernel", f"{kernel}z*")
    assert b in api.http.get("/kernel", params={"kernel": every}).text
    assert api.http.get("/kernel", params={"kernel": f"*{a[1:]}"}).status_code == 200

    banned = command("ban", "--kernel", every, "--config", "BLOCK=1", "--all-shapes")
    assert f"matched 2 kernels. Later kernels are not affected. {a} {b}" in banned
    with Client(api.url) as client:
        assert [each["kernel"] for each in client.rulings(kernel=every)] == [a, b]
        assert {each["config"]["BLOCK"] for each in client.best(kernel=every)} == {2}
        assert client.rule("clear", kernel=every, config={"BLOCK": 1})["kernels"] == [a, b]
        assert sorted(each["config"]["BLOCK"] for each in client.best(kernel=every)) == [1, 1, 2]
        pinned = client.rule("pin", kernel=every, config={"BLOCK": 2})
        assert pinned == {"problems": 3, "configs": 1, "kernels": [a, b, c]}
        with pytest.raises(TunebaseError, match="No kernel matches"):
            client.rule("ban", kernel=f"{kernel}z*", config={"BLOCK": 2})
