"""A problem's page, and the links that lead to it, on both databases."""

import html
import re
import uuid

import pytest

from support.markup import get, rows, words
from support.pruning import prune
from support.records import new_kernel, new_run, result
from tunebase import Client

QUOTED = "CompilationError: at 3:12:\n" + "    x = tl.arange(0, B)\n" * 200 + "        ^\n"


def link(page, start):
    return html.unescape(re.search(f'(?:href|data-load)="({re.escape(start)}[^"]*)"', page)[1])


def problem_of(server, kernel):
    return link(get(server, "/kernel", kernel=kernel), "/problems/")


def test_configs_are_ranked_by_the_rules_of_winners(any_server):
    def tried(seq, block, ms=None, **members):
        return result(seq, config={"BLOCK": block, "warps": 4}, latency_ms=ms, **members)

    screens = [tried(seq, *each) for seq, each in enumerate([(1, 0.010), (2, 0.011), (3, 0.009), (4, 0.02)])]
    others = [
        tried(4, 1, 0.012, stage="final", registers=96, spills=2, shared_bytes=49152),
        tried(5, 2, 0.015, stage="final"),
        tried(6, 5, 0.005),
        tried(7, 5, status="wrong_result", error="3 values differ"),
        tried(8, 6, 0.006),
        tried(9, 7, status="compile_error", error=QUOTED + "range must be a power of 2"),
    ]
    any_server.post(new_run(), screens + others)
    any_server.post(new_run(host="hot"), [tried(0, 4, 0.001, registers=1)])
    with Client(url=any_server.url) as client:
        client.exclude(host="hot", reason="its clocks were raised")
        client.rule("ban", kernel="matmul", config={"BLOCK": 6}, reason="hangs on odd sizes", all_shapes=True)
        client.rule("clear", kernel="matmul", config={"BLOCK": 2}, reason="checked again")
    address = problem_of(any_server, "matmul")
    page = get(any_server, address)

    ranking = [row[:4] for row in rows(page, "configs")]
    assert ranking == [
        ["1", "12.00 µs final", "\N{EN DASH}", "winner"],
        ["2", "9.000 µs screen", "-10.0%", "screened out"],
        ["3", "15.00 µs final", "+25.0%", "cleared"],
        ["4", "20.00 µs screen", "+100.0%", "screened out"],
        ["\N{EN DASH}", "5.000 µs screen", "-50.0%", "wrong result barred"],
        ["\N{EN DASH}", "6.000 µs screen", "-40.0%", "banned"],
        ["\N{EN DASH}", "\N{EN DASH}", "\N{EN DASH}", "compile error"],
    ]
    assert [row[5:8] for row in rows(page, "configs")][::3][:2] == [
        ["96", "2", "49,152 B"],
        ["\N{EN DASH}"] * 3,
    ]
    assert re.findall("<mark[^>]*>(.*?)<", page) == [f"BLOCK={block}" for block in (3, 2, 4, 5, 6, 7)]
    assert rows(page, "configs")[-1][-1].startswith("Copy BLOCK=7 range must be a power of 2")
    assert [row[:2] for row in rows(page, "rulings")] == [
        ["cleared", "checked again"],
        ["banned on all shapes", "hangs on odd sizes"],
    ]
    assert "Host hot: its clocks were raised" in words(page)

    assert prune(any_server.db) > 0
    page = get(any_server, address)
    assert [row[:4] for row in rows(page, "configs")] == ranking
    assert "results were pruned" in words(page)

    with Client(url=any_server.url) as client:
        client.rule("pin", kernel="matmul", config={"BLOCK": 4}, reason="uses less memory")
    first, second, *_ = rows(get(any_server, address), "configs")
    assert (first[3], second[2]) == ("winner pinned", "-55.0%")


def test_settings_stand_in_the_winners_order(shared_server):
    kernel = new_kernel()
    configs = {"A": 1, "B": 1}, {"B": 2, "A": 2}
    shared_server.post(
        new_run(), [result(n, kernel, 0, n + 1, config=each) for n, each in enumerate(configs)]
    )
    page = get(shared_server, problem_of(shared_server, kernel))
    assert re.findall("<mark[^>]*>(.*?)<", page) == ["A=2", "B=2"]


def test_a_long_history_is_ranked_from_its_summaries(shared_server):
    kernel = new_kernel()
    shared_server.post(new_run(), [result(seq, kernel, seq % 60, 1 + seq % 60) for seq in range(5100)])
    address = problem_of(shared_server, kernel)
    shared_server.post(new_run(), [result(0, kernel, 99, 0.5)])
    assert rows(get(shared_server, address + "&page.configs=2"), "configs")[-1][:3] == [
        "61",
        "60.00 ms",
        "+11,900.0%",
    ]


def test_links_keep_the_filters_and_failures_are_grouped_by_cause(shared_server):
    kernel, host = new_kernel(), new_kernel()
    reasons = ["numel (4096) is too large", "numel (8192) is too large", "range must be a power of 2"]
    failing = [
        result(n, kernel, n, status="compile_error", error=QUOTED + why) for n, why in enumerate(reasons)
    ]
    shared_server.post(new_run(host=host, device={"name": "NVIDIA H200"}), failing)
    shared_server.post(new_run(), [result(seq, kernel, seq) for seq in range(5)])

    listed = get(shared_server, "/kernels", host=host)
    assert rows(listed, "kernels")[0][6] == "100.0%"
    page = get(shared_server, link(listed, "/kernel?"))
    section = get(shared_server, link(page, "/kernel/failures"))
    causes = [(row[1], row[4].partition(" BLOCK")[0]) for row in rows(section, "causes")]
    assert causes == [("2", reasons[0]), ("1", reasons[2])]
    addresses = re.findall(
        r'="(/(?:kernel|runs|compare|charts/\w+.json|problems/\d+)\?[^"]*)"', page + section
    )
    assert len(addresses) >= 6
    assert all(f"host={host}" in each for each in addresses)
    assert "No config has a timing" in get(shared_server, link(section, "/problems/"))

    assert f"host={host}" in link(get(shared_server, "/runs", host=host), "/kernel?")

    unfiltered = get(shared_server, "/kernel", kernel=kernel)
    assert "others reported 3: 3 on NVIDIA H200" in words(unfiltered)
    assert "/kernel/failures" not in unfiltered


def test_a_source_that_hides_failures_and_losers_says_so(shared_server):
    kernel = new_kernel()
    run = new_run(tuner="inductor", facts={"reports_failures": False, "lists_losers": False})
    shared_server.post(run, [result(0, kernel, config={"backend": "subgraph", "name": "decompose_k"})])
    assert rows(get(shared_server, "/kernels", q=kernel), "kernels")[0][6] == "not reported"
    assert "does not report failures" in get(shared_server, "/kernel/failures", kernel=kernel)
    assert "does not report failures" in get(shared_server, f"/runs/{run['id']}/space")
    heatmap = get(shared_server, "/charts/heatmap.json", kernel=kernel)
    assert "not in the log" in heatmap
    assert "untried" not in heatmap
    page = get(shared_server, problem_of(shared_server, kernel))
    assert "lists only the fastest configs" in words(page)
    assert "Nothing failed" not in page
    page += get(shared_server, f"/runs/{run['id']}/searches")
    assert "data-copy" not in page + get(shared_server, "/kernel", kernel=kernel, syntax="triton")


def test_an_unnamed_kernel_is_called_after_its_file(shared_server):
    kernel, folder = f"unnamed-{uuid.uuid4().hex[:12]}", new_kernel()
    shared_server.post(new_run(facts={"import_file": f"logs/{folder}/run.csv"}), [result(0, kernel)])
    listed = get(shared_server, "/kernels", q=folder)
    assert rows(listed, "kernels")[0][0] == f"unnamed kernel in {folder}/run.csv"
    pages = (
        listed,
        get(shared_server, link(listed, "/kernel?")),
        get(shared_server, problem_of(shared_server, kernel)),
    )
    assert not any("unnamed-" in words(page) for page in pages)


@pytest.mark.parametrize("path", ["0", "x", "9" * 30, "1?in=x"])
def test_an_address_of_no_problem_is_explained(shared_server, path):
    answer = shared_server.http.get(f"/problems/{path}")
    assert (answer.status_code, "There is no such problem." in answer.text) == (404, True)
