import csv

from support.browser import cells, visit
from support.markup import rows
from support.records import new_run, result
from tunebase_server.web.links import url
from tunebase_server.web.pages.sql_examples import EXAMPLES


def test_a_query_is_run_shared_and_downloaded(page, site):
    sql = "select '=1+1' as \"@a\", -2.5 as b, null as b,\n'</textarea><script>alert(1)</script>' as c"
    visit(page, site, "/sql")
    assert "latency_ms" in page.inner_text("details[open]")
    page.get_by_label("Query").fill(sql)
    with page.expect_navigation():
        page.keyboard.press("Control+Enter")

    page.goto(page.url)
    assert page.get_by_label("Query").input_value() == sql
    assert cells(page, "rows") == [["=1+1", "-2.5", "null", "</textarea><script>alert(1)</script>"]]

    def downloaded():
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        return list(csv.reader(download.value.path().read_text().splitlines()))

    header, row = downloaded()
    assert (header[0], row[:3]) == ("'@a", ["'=1+1", "-2.5", ""])
    page.get_by_label("Query").fill("select 7 as edited")
    assert downloaded() == [["edited"], ["7"]]


def test_a_column_of_mixed_values_sorts(page, site):
    visit(page, site, url("/sql", {"sql": "values (null), (10), ('a'), (9)", "sort.rows": "-1"}))
    assert cells(page, "rows") == [["a"], ["10"], ["9"], ["null"]]


def test_a_refused_query_stays_in_the_editor(site):
    for path in "/sql", "/sql.csv":
        answer = site.http.get(path, params={"sql": "delete from results"})
        assert answer.status_code == 400
        assert "This is not a SELECT" in answer.text
        assert "delete from results</textarea>" in answer.text


def test_the_examples_run_on_both_databases(any_server):
    baseline = result(2, block=2, latency_ms=2.0, baseline="config")
    any_server.post(new_run(), [result(0), result(1, block=1, status="crashed"), baseline])
    for name, sql in EXAMPLES.items():
        answer = any_server.http.get("/sql", params={"sql": sql})
        assert (answer.status_code, bool(rows(answer.text, "rows"))) == (200, True), name


def test_the_example_of_sizes_takes_whole_numbers_and_leaves_out_the_rest(any_server):
    sizes = [512, 2**33, 64, "s0", 0.5, "", [1, 2], None]
    any_server.post(new_run(), [result(n, key={"M": size}) for n, size in enumerate(sizes)])
    answer = any_server.sql(EXAMPLES["Winners by a size in the key"])
    assert answer.status_code == 200, answer.text
    assert [row[2] for row in answer.json()["rows"]] == [64, 512, 2**33]
