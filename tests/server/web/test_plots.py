import sys
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from support.records import new_kernel, new_run, result
from tunebase import Client, TunebaseError
from tunebase.cli import app

ODD = "</script><b>&\x01'"


@pytest.fixture(scope="module")
def kernel(site):
    name = new_kernel() + ODD
    for algorithm, latencies in [("tpe", [4, 1]), ("tpe", [6, 3]), ("tpe", [8, 5]), ("random", [9, 2])]:
        timed = [result(seq, name, 16 << seq, ms, compile_s=0.5) for seq, ms in enumerate(latencies)]
        site.post(new_run(algorithm=algorithm), timed)
    return name


def plot(site, *arguments):
    done = CliRunner().invoke(app, ["plot", *map(str, arguments), "--url", site.url], catch_exceptions=False)
    assert done.exit_code == 0, done.output


def spec_of(site, figure, **query):
    with Client(site.url) as client:
        return client.plot(figure, **query)


def test_an_algorithm_is_its_median_between_its_best_and_worst_run(site, kernel):
    rows = spec_of(site, "convergence", kernel=kernel, by="algorithms")["data"]["values"]
    drawn = [(row["x"], row["low"], row["y"], row["high"]) for row in rows if row["name"].startswith("tpe")]
    assert drawn == [(1, 4, 6, 8), (2, 1, 3, 5)]


def test_other_environments_share_an_axis_only_as_slowdowns(site):
    kernel = new_kernel()
    for device, scale in [("NVIDIA H200", 1), ("NVIDIA T4", 100)]:
        timed = [result(0, kernel, 16, 2 * scale), result(1, kernel, 32, scale)]
        site.post(new_run(device={"name": device}), timed)
    rows = spec_of(site, "convergence", kernel=kernel)["data"]["values"]
    assert [(row["ms"], row["y"]) for row in rows] == [(200, 2), (100, 1), (2, 2), (1, 1)]


def test_many_points_are_thinned_and_the_extremes_stay(site):
    kernel = new_kernel()
    timed = [result(n, kernel, n, 1 + n / 100, compile_s=90 if n == 777 else 1) for n in range(1500)]
    site.post(new_run(), timed)
    spec = spec_of(site, "compile", kernel=kernel)
    rows = spec["data"]["values"]
    assert len(rows) <= 1200
    assert {"BLOCK=0", "BLOCK=777", "BLOCK=1499"} <= {row["config"] for row in rows}
    assert "of 1,500 points" in " ".join(spec["title"]["subtitle"])


@pytest.mark.parametrize("figure", ["convergence", "compile", "heatmap", "params"])
def test_svg_is_well_formed_and_keeps_text_as_text(site, kernel, tmp_path, figure):
    plot(site, figure, "--kernel", kernel, "--out", out := tmp_path / "figure.svg")
    assert "</script><b>&\\x01'" in "".join(ElementTree.parse(out).getroot().itertext())


def test_png(site, kernel, tmp_path):
    plot(site, "convergence", "--kernel", kernel, "--by", "algorithms", "--out", out := tmp_path / "a.PNG")
    assert out.read_bytes().startswith(b"\x89PNG")


def test_html_draws_with_no_other_request(site, kernel, tmp_path, page):
    plot(site, "convergence", "--kernel", kernel, "--out", out := tmp_path / "figure.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    address = f"{site.url}/figure.html"
    page.route(address, lambda route: route.fulfill(path=out))
    page.goto(address)
    page.locator("[aria-busy=false]").wait_for()
    assert page.locator(".role-mark.mark-line path").count() == 4
    assert requests == [address]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "figure.pdf"], "must end in .html, .png or .svg"),
        (["--out", "absent/figure.png"], "There is no folder absent"),
        (["--x", "seconds"], "do not say when they were timed"),
        (["--key", "M=1"], "no key with .M=1."),
    ],
)
def test_what_cannot_be_drawn_writes_nothing(site, kernel, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(TunebaseError, match=message):
        plot(site, "convergence", "--kernel", kernel, *arguments)
    assert not list(tmp_path.glob("*.*"))


def test_a_missing_package_is_named(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "vl_convert", None)
    with pytest.raises(TunebaseError, match="pip install vl-convert-python"):
        plot(site, "convergence")
