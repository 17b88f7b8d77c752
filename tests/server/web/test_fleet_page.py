import pytest

from support.browser import cells, visit
from support.records import H100, new_kernel, new_run, result
from tunebase_server.storage.db.database import Database
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports import fleet
from tunebase_server.web.links import url

MARKUP = "<img src=x onerror=alert(1)>\"'{{7*7}}"


def post_fleet(server, hosts):
    """Each host has 9 timings and a failure. The third is half as slow again."""
    kernel = new_kernel()
    for number in range(1, hosts + 1):
        timings = [result(seq, kernel, seq, (1 + seq) * (1.5 if number == 3 else 1)) for seq in range(9)]
        server.post(new_run(host=f"node-{number}"), [*timings, result(9, kernel, 9, status="timeout")])
    return kernel


def test_the_fleet_with_its_slow_gpu(page, site):
    visit(page, site, url("/", kernel=post_fleet(site, 27)))
    assert page.locator(".figures dd").all_inner_texts()[:5] == ["27", "1", "27", "270", "10.0%"]
    (slow,) = cells(page, "slow")
    assert (slow[0], slow[3], slow[4][:4]) == ("node-3", "slow", "1.50")
    newest = cells(page, "gpus")[0]
    assert (newest[:2], newest[4:7]) == (["node-27", H100], ["1", "10", "10.0%"])
    assert page.locator(".chart-view :is(svg, canvas)").count() == 1
    assert page.locator(".chart-view .role-mark.mark-rect path").first.bounding_box()["width"] > 0

    for link in (
        page.locator("#gpus").get_by_role("link", name="Host", exact=True),
        page.locator("[rel=next]"),
    ):
        with page.expect_navigation():
            link.press("Enter")
    assert [row[0] for row in cells(page, "gpus")] == ["node-26", "node-27"]
    assert "sort.gpus=host&page.gpus=2" in page.url


def test_counts_are_bounded_and_the_same_on_both_databases(shared_server, monkeypatch):
    filters = Filters(named={"kernel": [post_fleet(shared_server, 4)]})
    database = Database(shared_server.db)
    with database.reading() as connection:
        whole = fleet.fleet(connection, filters)
        monkeypatch.setattr(fleet, "MOST_COUNTS", 1)
        cut = fleet.fleet(connection, filters)
    database.close()
    assert [sum(counts) for counts in list(zip(*whole.periods, strict=True))[1:]] == [36, 4]
    assert (len(whole.gpus), whole.truncated) == (4, False)
    assert ([gpu.host for gpu in cut.gpus], cut.truncated) == (["node-4", "node-3"], True)


def test_names_stay_text_from_the_fleet_to_the_runs(page, site):
    site.post(new_run(host=MARKUP, device={"name": MARKUP}, tuner=MARKUP), [result(0, new_kernel())])
    visit(page, site, url("/", host=MARKUP))
    with page.expect_navigation():
        page.locator("#gpus tbody a").first.click()
    assert [sum(cell.startswith(MARKUP[:12]) for cell in row) for row in cells(page, "runs")] == [3]
    assert page.get_by_label("Host").input_value() == MARKUP


def test_the_keyboard_skips_to_a_filter_and_dark_is_dark(page, site):
    page.emulate_media(color_scheme="dark")
    visit(page, site, "/runs?key.M=1")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 20, 25)"
    for key in "Tab", "Enter", "Tab", "x", "Enter":
        page.keyboard.press(key)
    page.wait_for_url(f"{site.url}/runs?host=x&key.M=1*")


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/?hots=a", 422, "There is no filter"),
        ("/?sort.gpus=a", 422, "sort.gpus is one of"),
        ("/?page.gpus=0", 422, "page.gpus is a whole number"),
        ("/runs?cursor=a", 422, "cursor"),
        ("/runs?run=x", 422, "run"),
        ("/runs?host=%00%ff&page.runs=99", 200, "No runs match"),
        ("/no-such-page", 404, "There is no such page"),
    ],
)
def test_a_bad_address_gets_a_clear_page(site, path, status, message):
    answer = site.http.get(path)
    assert (answer.status_code, answer.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert message in answer.text.partition("<main")[2]


def test_the_real_files(page, real_site):
    runs = real_site.items("runs")
    assert visit(page, real_site, "/").locator(".figures dd").all_inner_texts()[2] == f"{len(runs):,}"
    visit(page, real_site, "/runs?sort.runs=-results")
    assert cells(page, "runs")[0][8] == f"{max(run['results'] for run in runs):,}"


def test_the_api_docs_call_a_route(page, site):
    visit(page, site, "/docs")
    page.locator("[data-path='/healthz']").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    assert page.inner_text(".live-responses-table tbody .response-col_status") == "200"
