import pytest

from support.browser import cells, visit
from support.markup import words
from support.records import new_kernel, new_run, result

ODD = "</script><img src=x onerror=alert(1)>'\"&{{7*7}} datum.x\\"


def search(site, kernel, latencies, key=None, **facts):
    run = new_run(**facts)
    timed = [
        result(seq, kernel, 16 << seq, ms, compile_s=seq + 1, elapsed_s=10 * (seq + 1), key=key or {"M": 512})
        for seq, ms in enumerate(latencies)
    ]
    site.post(run, timed)
    return run


def test_a_run_shows_its_space_and_results_and_updates_while_it_runs(page, site):
    kernel = new_kernel()
    run = search(site, kernel, [4.0, 2.0])
    site.post(run, [result(2, kernel, 512, status="out_of_resources", error=ODD)])
    page.clock.install()
    visit(page, site, f"/runs/{run['id']}?sort.results=latency_ms")

    assert [row[:4] for row in cells(page, "results")] == [
        ["2", "BLOCK=32", "ok", "2.000 ms"],
        ["1", "BLOCK=16", "ok", "4.000 ms"],
        ["3", "BLOCK=512", "out_of_resources\nerror", "\N{EN DASH}"],
    ]
    assert ODD in page.text_content("#results")
    assert {row[2]: row[3] for row in cells(page, "space1")} == {
        "16": "slower",
        "32": "wins",
        "512": "always failed",
    }
    assert page.locator("figure").nth(1).locator(".role-mark.mark-symbol path").count() == 2
    assert "2.000 ms" in page.locator("figcaption").first.inner_text()

    assert "BLOCK" in page.get_attribute("#winner [data-copy]", "data-copy")

    page.click("#results summary")
    site.post(run | {"finished_at": "2026-01-01T00:00:00Z"}, [result(3, kernel, 64, 0.5)])
    page.clock.fast_forward(600_000)
    page.locator("figcaption", has_text="500.0 µs").wait_for()
    page.locator("#progress", has_text="finished").wait_for()
    assert page.locator("#progress dd").all_inner_texts()[:3] == ["4", "3", "1"]
    assert cells(page, "results")[0][:4] == ["4", "BLOCK=64", "ok", "500.0 µs"]
    assert cells(page, "searches")[0][1:3] == ["BLOCK=64", "500.0 µs"]
    assert "64" in [row[2] for row in cells(page, "space1")]
    assert page.locator("#results details[open]").count() == 1
    assert page.locator("[data-live]").count() == 0


def test_ticked_runs_share_a_plot_in_which_users_text_stays_text(page, site):
    kernel = new_kernel() + ODD
    search(site, kernel, [3.0, 2.0], key={ODD: "\x01"}, algorithm=ODD[:40], host="compared")
    search(site, kernel, [3.0, 2.0, 1.0], key={ODD: "\x01"}, algorithm=ODD[:40], host="compared")
    visit(page, site, "/runs?host=compared")
    for box in page.get_by_role("checkbox").all():
        box.check()
    page.get_by_role("button", name="Compare the ticked runs").click()
    page.locator("#searches").wait_for()

    assert sorted(row[1:4] for row in cells(page, "searches")) == [
        ["1.000 ms", "+0.0%", "3"],
        ["2.000 ms", "+100.0%", "2"],
    ]
    assert "old winner on the new side costs +100.0%" in page.inner_text("#headline")
    assert page.inner_text("#sides").count("compared") == 2
    page.locator(".role-mark.mark-symbol path").last.hover(force=True)
    assert ODD[:40] in page.inner_text(".chart-tip")
    assert page.locator("main img, .chart-tip img, .chart a, .chart details, head style").count() == 0

    page.emulate_media(color_scheme="dark")
    page.locator(".chart svg text[fill='#e6edf3']").first.wait_for()


def test_two_versions_side_by_side(page, site):
    kernel = new_kernel()
    search(site, kernel, [1.0, 2.0], versions={"triton": "3.5.0"})
    search(site, kernel, [3.0, 1.5], versions={"triton": "3.6.0"})
    visit(page, site, f"/compare/environments?kernel={kernel}&old=triton=3.5&new=triton=3.6")

    assert cells(page, "changes") == [
        [kernel, "M=512", "slower", "+100.0%", "1.000 ms", "1.500 ms", "+50.0%", "switch"]
    ]
    assert page.locator(".role-mark.mark-symbol path").count() == 1


def test_a_side_or_filter_that_matches_nothing_says_so(site):
    kernel = new_kernel()
    search(site, kernel, [1.0], device={"name": "NVIDIA Q7 80GB"})
    for new, said in ("q7 80", "Close to it: NVIDIA Q7 80GB"), ("triton=0.1", "No environment matches"):
        changes = site.http.get("/compare/environments/changes", params={"old": "q7 80gb", "new": new}).text
        assert said in words(changes)
        assert "retune" not in changes
    for path in "/", "/runs", "/kernels", "/kernel", "/compare":
        shown = site.http.get(path, params={"kernel": kernel, "device": "q7 80"}).text
        assert f"for {kernel}. Close to it: NVIDIA Q7 80GB" in words(shown)


def test_a_key_is_set_apart_from_its_environment(site):
    kernel = new_kernel()
    for size in 1, 2:
        search(site, kernel, [1.0, 2.0], key={"M": size}, device={"name": f"GPU {size}"})
    assert "M=1 · GPU 1" in site.http.get("/compare/searches", params={"kernel": kernel}).text
    assert f"All are of {kernel}." in site.http.get("/compare", params={"kernel": kernel}).text


def test_real_searches_draw(page, real_site):
    run = real_site.items("runs", kernel="row_norm")[0]
    visit(page, real_site, f"/runs/{run['run_id']}")
    assert page.locator(".chart svg").count() == 2
    assert "ruled out" in page.inner_text("#space1")
    visit(page, real_site, "/compare?kernel=row_norm&by=algorithms&x=seconds")
    assert page.locator(".chart .mark-area path").count() == 1


def test_a_run_with_no_results_has_every_section(site):
    site.post(run := new_run(), [])
    for section in ("", "/progress", "/searches", "/space", "/results"):
        assert site.http.get(f"/runs/{run['id']}{section}").status_code == 200
    spec = site.http.get("/charts/convergence.json", params={"run": run["id"]}).json()
    assert (spec["description"], spec["usermeta"]["live"]) == ("This run has no results yet.", True)

    site.post(run | {"finished_at": "2026-01-01T00:00:00Z"}, [])
    assert not site.http.get("/charts/compile.json", params={"run": run["id"]}).json()["usermeta"]["live"]


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/runs/nonsense", 422, "UUID"),
        ("/runs/00000000-0000-0000-0000-000000000000/space", 404, "There is no run"),
        ("/compare?by=hosts", 422, "by is runs or algorithms"),
        ("/compare?run=x", 422, "UUID"),
        ("/compare/environments?percent=nan", 422, "percent is a number"),
        ("/compare/environments/changes?old=%00", 200, "Name both sides"),
        ("/charts/pie.json", 404, "The figures are"),
    ],
)
def test_bad_addresses_say_what_is_wrong(site, path, status, words):
    answer = site.http.get(path)
    assert (answer.status_code, words in answer.text) == (status, True)


def test_a_source_that_hides_failures_does_not_claim_to_have_none(site):
    for facts, is_silent in (({"reports_failures": False}, True), ({}, False)):
        kernel = new_kernel()
        run = search(site, kernel, [1.0], facts=facts)
        for address in (f"/runs?kernel={kernel}", f"/runs/{run['id']}", f"/runs/{run['id']}/progress"):
            assert ("not reported" in site.http.get(address).text) == is_silent, address
