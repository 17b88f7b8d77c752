"""The pages of runs and comparisons read all of an ordinary run, or say what their figures stand on."""

import html
import re
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from support.markup import get
from support.records import new_kernel, new_run, result
from tunebase.cli import app


def text_of(server, path, **query):
    page = get(server, path, **query).partition("<main")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page.replace("</td>", " | "))).split())


def rows_of(server, path, **query):
    page = get(server, path, **query).partition("<tbody>")[2]
    rows = (re.findall("<td.*?</td>", row, re.S) for row in page.split("<tr>")[1:])
    return [[" ".join(html.unescape(re.sub("<[^>]*>", "", td)).split()) for td in row] for row in rows]


@pytest.fixture(scope="module")
def sweeps(site):
    """64 shapes by 384 configs in two versions. The fastest result comes last, and one shape slows by 30%."""
    kernel, ids = new_kernel(), []
    for version, slowdown in ("3.5.0", 1), ("3.6.0", 1.3):
        run = new_run(versions={"triton": version}, host=f"on-{version}", algorithm="exhaustive")
        timed = [
            result(
                384 * m + n, kernel, n, (64 - m) * (484 - n) / 1e4 * (slowdown if m == 1 else 1), key={"M": m}
            )
            for m in range(64)
            for n in range(384)
        ]
        for start in range(0, len(timed), 8192):
            site.post(run, timed[start : start + 8192])
        ids.append(run["id"])
    return kernel, ids


def test_the_one_slower_shape_of_two_sweeps_is_the_headline(site, sweeps):
    kernel, ids = sweeps
    versions = text_of(
        site, "/compare/environments/changes", kernel=kernel, old="triton=3.5", new="triton=3.6"
    )
    for said in versions, text_of(site, "/compare/pair", run=ids):
        assert f"{kernel} M=1 is 30.0% slower: its best went from 636.3 µs to 827.2 µs" in said
        assert "Slower1 Unclear0 Same63" in said
        assert said.index("on-3.5.0") < said.index("on-3.6.0")
        assert "only a part" not in said


def test_two_ticked_sweeps_are_both_drawn_whole(site, sweeps):
    spec = site.http.get("/charts/convergence.json", params={"run": sweeps[1]}).json()
    ends = {(row["name"][:21], row["problem"]) for row in spec["data"]["values"] if row["high_gap"] == 0}
    assert ends == {(f"exhaustive · on-3.{minor}.0", "median of 64 problems") for minor in (5, 6)}
    assert spec["layer"][-1]["encoding"]["y"]["axis"]["values"][:3] == [0, 1, 5]


def test_a_big_run_is_sorted_whole(site, sweeps):
    (fastest, *_) = rows_of(site, f"/runs/{sweeps[1][0]}/results", **{"sort.results": "latency_ms"})
    assert fastest == ["24,576", "M=63", "BLOCK=383", "ok", "10.10 µs"]


def test_results_are_numbered_by_place_and_sorted_by_any_column(api, kernel):
    run = new_run()
    timed = [result(10**9 + 7 * n, kernel, n % 15, 40.0 - n, key={"M": 128 >> n // 15}) for n in range(30)]
    api.post(run, [result(0, kernel, 99, status="crashed", key={"M": 128}), *timed])

    def numbers(sort, page=1, **filters):
        query = {"sort.results": sort, "page.results": page, **filters}
        return [int(row[0]) for row in rows_of(api, f"/runs/{run['id']}/results", **query)]

    assert numbers("seq", 2) == [26, 27, 28, 29, 30, 31]
    assert numbers("latency_ms", 2) == [6, 5, 4, 3, 2, 1]
    assert numbers("-latency_ms", 2) == [27, 28, 29, 30, 31, 1]
    assert numbers("config", 2) == [29, 15, 30, 16, 31, 1]
    assert numbers("problem")[14:17] == [31, 1, 2]
    assert numbers("-problem", status="ok", **{"config.BLOCK": 3}) == [5, 20]


def test_runs_are_listed_with_state_shape_and_their_own_best_latency(api, kernel):
    long_ago = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    wrong = [result(1, kernel, 2, 0.001), result(2, kernel, 2, status="wrong_result")]
    cases = {
        "running": (new_run(), [result(0, kernel, 1, 0.001), result(1, kernel, 1, 0.004, stage="final")]),
        "finished": (new_run(finished_at=long_ago), [result(0, kernel, 1, 0.002), *wrong]),
        "imported": (new_run(facts={"import_file": "a.csv"}), [result(0, kernel, 1, 3.0)]),
        "stopped": (new_run(), [result(n, kernel, key={"M": n}, measured_at=long_ago) for n in (0, 1)]),
    }
    for state, (run, results) in cases.items():
        api.post(run, results)
        page = api.http.get(f"/runs/{run['id']}").text
        assert ("data-watch" in page, "data-refresh" in page) == (state == "running",) * 2
    rows = rows_of(api, "/runs", kernel=kernel, **{"sort.runs": "best_ms"})
    assert [(row[1], row[3], row[4]) for row in rows] == [
        ("finished", "M=512", "2.000 µs"),
        ("running", "M=512", "4.000 µs"),
        ("imported", "M=512", "3.000 ms"),
        ("stopped", "2 shapes", "by shape"),
    ]
    shown = api.http.get("/runs", params={"kernel": kernel}).text
    for name in re.findall(r"sort\.runs=(\w+)", shown):
        assert len(rows_of(api, "/runs", kernel=kernel, **{"sort.runs": name})) == 4


def test_a_winner_with_no_timing_is_named_too(api, kernel):
    api.post(run := new_run(tuner="triton"), [result(0, kernel, status="selected")])
    said = text_of(api, f"/runs/{run['id']}/searches")
    assert "selected this config, with no timing" in said
    assert 'triton.Config({"BLOCK": 64}' in said


def test_logs_with_no_device_are_drawn_as_logged_and_every_form_says_why(site, tmp_path):
    kernel = new_kernel()
    for name, latencies in ("best", [4.0, 1.0]), ("stuck", [4.0, 3.9]):
        facts = {"import_file": f"{name}/run.csv", "import_rows": "2:c4ea"}
        run = new_run(device=None, origin=f"import-{kernel}{name}", facts=facts)
        site.post(run, [result(n, kernel, n, ms) for n, ms in enumerate(latencies)])
    warning = "2 runs name no GPU or no kernel"
    for by in "runs", "algorithms":
        spec = site.http.get("/charts/convergence.json", params={"kernel": kernel, "by": by}).json()
        gaps = {
            (row["name"].partition("/")[0][-4:], row["x"]): round(row["gap"])
            for row in spec["data"]["values"]
        }
        assert gaps == {("best", 1): 300, ("best", 2): 0, ("tuck", 1): 300, ("tuck", 2): 290}
        assert warning in " ".join(spec["title"]["subtitle"])
        said = text_of(site, "/compare/searches", kernel=kernel, by=by)
        assert (warning in said, said.count("own best only"), "+0.0%" in said) == (True, 2, False)
    plot = ["plot", "convergence", "--out", str(tmp_path / "a.html")]
    for command in ["compare", "runs"], ["compare", "algorithms"], plot:
        said = CliRunner().invoke(app, [*command, "--kernel", kernel, "--url", site.url]).output
        assert (warning in " ".join(said.split()), "+0.0%" in said) == (True, False)
    for section in "", "/searches", "/space", "/results":
        assert not re.search(
            "import[_-]|unknown device [0-9a-f]", text_of(site, f"/runs/{run['id']}{section}")
        )


def test_the_real_helion_log_that_got_furthest_ends_lowest(real_site):
    spec = real_site.http.get("/charts/convergence.json", params={"file": "rms_norm_2048"}).json()
    ends = {row["name"]: row for row in spec["data"]["values"]}.values()
    ranked = [
        (re.search(r"[a-z]+_s\d", row["name"])[0], row["ms"]) for row in sorted(ends, key=lambda r: r["gap"])
    ]
    assert ranked[:2] == [("seeded_s2", 0.12776), ("unseeded_s0", 0.128224)]
