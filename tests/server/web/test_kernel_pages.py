"""The list of kernels and a kernel's page, in a browser."""

import httpx
import pytest

from support.browser import cells, visit
from support.records import new_kernel, new_run, result
from tunebase_server.web.links import kernel_url

MARKUP = "<img src=x onerror=alert(1)>'\"]"


@pytest.fixture(scope="module")
def kernel(site):
    name = new_kernel()
    site.post(new_run(), [result(0, name, 16, 9.0)])
    edited = {"kernel_hash": "edited", "kernel_source": "def edited(): ..."}
    results = [
        result(0, name, 64, 1.0, spread_ms=0.02, samples=10, checked=True, **edited),
        result(1, name, 32, 1.001, **edited),
        result(2, name, 128, status="out_of_resources", error="Required: 262144", **edited),
        result(3, name, 256, status="out_of_resources", error="Required: 524288", **edited),
        result(4, name, 8, status="timeout", **edited),
        result(5, name, 32, 0.5, key={"M": 64}, **edited),
    ]
    site.post(new_run(tuner="triton"), results)
    return name


def drawn(page):
    return page.locator(".chart-view :is(canvas, svg.marks)").count()


def test_from_a_search_to_a_copied_config(page, site, kernel):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    visit(page, site, "/kernels").get_by_label("Name, path or file contains").fill(kernel[-8:])
    page.keyboard.press("Enter")
    page.wait_for_url("**/kernels?q=*")
    assert [row[:7] for row in cells(page, "kernels")] == [[kernel, "2", "1", "3", "2", "7", "42.9%"]]

    visit(page, site, page.get_by_role("link", name=kernel).get_attribute("href"))
    assert "Other revisions have 1 result." in page.inner_text("#summary")
    small, large = cells(page, "winners")
    assert (small[:3], large[:3]) == (["M=64", "500.0 µs", "\N{EN DASH}"], ["M=512", "1.000 ms", "20.00 µs"])
    assert large[3] == "2 configs timed, 1 run on 1 host, 10 samples checked"
    assert "1 tie" in large[4]
    causes = cells(page, "causes")
    assert [row[:2] for row in causes] == [["out of resources", "2"], ["timeout", "1"]]
    assert "Required: 262144" in causes[0][4]
    assert page.inner_text(".source") == "def edited(): ..."
    assert drawn(page) == 2
    page.get_by_role("button", name="Copy").first.press("Enter")
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == 'triton.Config({"BLOCK": 32})'


def test_the_form_chooses_the_shape_revision_and_syntax(site, kernel):
    form = {"kernel": kernel, "shape": "M=512", "kernel_hash": "unknown", "syntax": "helion"}
    answer = httpx.get(f"{site.url}/kernel", params=form, follow_redirects=True)
    assert 'name="shape" value="M=512"' in answer.text
    assert "helion.Config(BLOCK=16)" in answer.text
    assert "BLOCK=64" not in answer.text


def test_stored_text_stays_text(page, site):
    name = new_kernel() + MARKUP
    stored = {"key": {MARKUP: MARKUP}, "kernel_source": MARKUP, "kernel_path": MARKUP}
    results = [
        result(0, name, config={MARKUP: MARKUP}, **stored),
        result(1, name, config={MARKUP: "__proto__"}, latency_ms=2.0, **stored),
        result(2, name, config={MARKUP: 1}, status="failed", error=MARKUP, **stored),
    ]
    site.post(new_run(device={"name": MARKUP}), results)
    visit(page, site, kernel_url(name))
    assert (page.inner_text("h1"), page.inner_text(".example pre")) == (name, MARKUP)
    assert drawn(page) == 2
    assert page.locator("main img").count() == 0
    visit(page, site, page.locator("#winners tbody a").get_attribute("href"))
    assert (page.inner_text("h1"), page.inner_text(".why")) == (name, MARKUP)
    assert page.locator("main img").count() == 0


@pytest.mark.parametrize(
    ("query", "status", "words"),
    [
        ({"kernel": ""}, 422, "Name one kernel"),
        ({"kernel": "never\0stored"}, 404, "There is no kernel"),
        ({"shape": "512"}, 422, "NAME=VALUE"),
        ({"syntax": "cuda"}, 422, "syntax is one of"),
        ({"key.M": "3"}, 200, "No results of this kernel match"),
    ],
)
def test_a_wrong_address_is_explained(site, kernel, query, status, words):
    answer = httpx.get(f"{site.url}/kernel", params={"kernel": kernel} | query)
    assert answer.status_code == status
    assert words in answer.text


def test_a_cell_and_a_winner_lead_to_the_problem(page, site, kernel):
    visit(page, site, kernel_url(kernel) + "&host=gpu-01")
    assert page.locator("#winners a[href^='/problems/'][href$='host=gpu-01']").count() == 2
    page.locator("#heatmap .mark-rect path[fill='#e8590c']").first.click()
    page.wait_for_url("**/problems/*host=gpu-01&config=*")
    (picked,) = cells(page, "picked")
    assert picked[3] == "timeout barred" or "Required" in picked[5]
    assert [row[:4] for row in cells(page, "configs")[:2]] == [
        ["1", "1.000 ms", "\N{EN DASH}", "winner"],
        ["2", "1.001 ms", "+0.1%", "tie"],
    ]


def test_the_real_matmul_sweep(page, real_site):
    visit(page, real_site, kernel_url("matmul") + "&environment=NVIDIA+H100+80GB+HBM3")
    assert "24,576 results (3,456 failed) on 64 shapes" in page.inner_text("#summary")
    assert cells(page, "causes")[0][:4] == ["out of resources", "3,456", "54", "64"]
    assert "of 64" in page.inner_text("#winners .pager")
    assert drawn(page) == 2
