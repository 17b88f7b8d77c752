"""What a kernel's figures and sections hold, on both databases."""

import httpx
import pytest
from sqlalchemy import create_engine

from support.records import new_kernel, new_run, result
from tunebase_server.analysis.shapes import shortest_texts
from tunebase_server.charts.heatmap import heatmap
from tunebase_server.storage.db.filters import Filters
from tunebase_server.storage.reports import kernel_samples
from tunebase_server.storage.reports.reader import ReadBudget


def post_grid(server):
    """Block 32 wins M=64 and crashes on M=512, where 64 wins. Block 128 is tried only on M=64."""
    kernel = new_kernel()
    small = {"key": {"M": 64}}
    results = [
        result(0, kernel, 64, 2.0),
        result(1, kernel, 32, status="crashed", error="signal 11"),
        result(2, kernel, 32, 1.0, **small),
        result(3, kernel, 64, 1.5, **small),
        result(4, kernel, 128, 8.0, **small),
    ]
    server.post(new_run(), results)
    server.post(new_run(device={"name": "NVIDIA H200"}), [result(0, kernel, 64, 0.1, **small)])
    return kernel


def get(server, path, **parameters):
    answer = httpx.get(server.url + path, params=parameters)
    assert answer.status_code == 200, answer.text
    return answer


def look_up(spec, name):
    return next(each["value"] for each in spec["params"] if each["name"] == name)


def test_the_heat_map_ranks_within_one_shape_and_environment(shared_server):
    spec = get(shared_server, "/charts/heatmap.json", kernel=post_grid(shared_server)).json()
    assert look_up(spec, "shapes") == ["M=64", "M=512"]
    assert look_up(spec, "configs") == ["BLOCK=64", "BLOCK=32", "BLOCK=128"]
    rows = [(row["winner"], row["column"], row["slowdown"], row["status"]) for row in spec["data"]["values"]]
    assert rows == [(1, [1, 0, 2], [1, 1.5, 8], ["ok"] * 3), (0, [0, 1], [1, None], ["ok", "crashed"])]
    assert "one of 2" in spec["title"]["subtitle"][1]


def test_values_show_slowdowns_over_shapes_and_latencies_on_one(shared_server):
    kernel = post_grid(shared_server)
    spec = get(shared_server, "/charts/params.json", kernel=kernel).json()
    assert look_up(spec, "labels") == ["32", "64", "128"]
    rows = [(row["median"], row["best"], row["failed"]) for row in spec["data"]["values"]]
    assert rows == [(1, 1, 1), (1.25, pytest.approx(1.5**0.5, abs=1e-3), 0), (8, 8, 0)]
    spec = get(shared_server, "/charts/params.json", kernel=kernel, **{"key.M": 512}).json()
    assert [row.get("median") for row in spec["data"]["values"]] == [None, 2.0]


def test_rows_are_named_by_the_members_that_tell_them_apart():
    keys = [{"dtype": "fp16", "M": m, "stride": 2 * m, "N": n} for m, n in [(1, 1), (2, 1), (2, 2)]]
    assert shortest_texts(keys) == ["M=1 N=1", "M=2 N=1", "M=2 N=2"]
    assert shortest_texts([{"M": 1}]) == ["M=1"]


def test_winners_alone_say_nothing_of_values(shared_server):
    kernel = new_kernel()
    shared_server.post(new_run(), [result(m, kernel, block=m, key={"M": m}) for m in (1, 2)])
    assert get(shared_server, "/charts/params.json", kernel=kernel).json()["usermeta"]["empty"]


def test_the_pages_read_both_databases(shared_server):
    kernel = post_grid(shared_server)
    assert f">{kernel}</a>" in get(shared_server, "/kernels", q=kernel[3:].upper()).text
    assert "No kernel matches" in get(shared_server, "/kernels", q=kernel[:8] + "%").text
    assert "5 results (1 failed)" in get(shared_server, "/kernel", kernel=kernel).text
    assert "signal 11" in get(shared_server, "/kernel/failures", kernel=kernel).text


def test_a_figure_says_what_it_left_out(server, tmp_path, monkeypatch):
    for _ in range(3):
        server.post(new_run(), [result(m, key={"M": m}) for m in range(5)])

    def drawn(most_results):
        monkeypatch.setattr(kernel_samples, "_BUDGET", ReadBudget(most_results, most_results))
        engine = create_engine(f"sqlite:///{tmp_path / 'server.db'}")
        with engine.connect() as connection:
            spec = heatmap(connection, Filters())
        engine.dispose()
        return look_up(spec, "shapes"), " ".join(spec["title"]["subtitle"])

    shapes, notes = drawn(9)
    assert shapes == ["M=0", "M=2", "M=4"]
    assert "3 of 5 shapes" in notes
    assert "the newest 2 of 3 runs" in drawn(2)[1]


def test_the_compile_figure_lets_a_final_replace_only_its_own_runs_screen(shared_server):
    kernel = new_kernel()
    final = result(1, kernel, latency_ms=4.0, stage="final")
    shared_server.post(new_run(), [result(0, kernel, latency_ms=0.5, compile_s=3.0), final])
    for latency_ms in (1.0, 2.0):
        shared_server.post(new_run(), [result(0, kernel, latency_ms=latency_ms)])
    (point,) = get(shared_server, "/charts/compile.json", kernel=kernel).json()["data"]["values"]
    (best,) = shared_server.items("best", kernel=kernel)
    assert (point["seconds"], point["ms"], best["latency_ms"]) == (3, 2, 2)
