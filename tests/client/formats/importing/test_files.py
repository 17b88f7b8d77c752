"""What an import says and remembers about each file."""

import uuid

import pytest

from support.commands import output_of, run_command
from support.importing import import_into, written
from support.records import H100, new_kernel, new_run, result
from support.server import Server

HEADER = "kernel,config.B,status,latency_ms\n"


@pytest.fixture(scope="module")
def one_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("files") / "server.db") as running:
        yield running


def table(path, kernel, latency=1):
    return written(path, f"{HEADER}{kernel},1,ok,{latency}\n")


def files_of(server, **filters):
    return sorted(run["facts"]["import_file"] for run in server.items("runs", **filters))


@pytest.mark.parametrize(
    ("text", "reason"),
    [("", "it is empty"), (HEADER, "it has no rows"), (f"{HEADER}k,1,ok", "skipped 1 row: cut off")],
)
def test_a_file_that_gives_nothing_is_an_error_with_a_reason(one_server, tmp_path, text, reason):
    empty = written(tmp_path / "nothing.csv", text)
    report = import_into(one_server, empty, table(tmp_path / "good.csv", new_kernel()))
    (message,) = report.messages
    assert (report.stored, report.faults) == (1, 1)
    assert message.startswith(str(empty))
    assert reason in message


def test_runs_are_listed_and_found_by_their_files(shared_server, tmp_path):
    kernel, folder = new_kernel(), uuid.uuid4().hex
    for seed in (1, 2):
        table(tmp_path / folder / f"Seed_{seed}/logs/autotune.csv", kernel, seed)
    import_into(shared_server, tmp_path / folder)
    import_into(shared_server, table(tmp_path / "alone/<b>100%.csv", kernel, 3))
    names = [f"{folder}/Seed_{seed}/logs/autotune.csv" for seed in (1, 2)]
    assert files_of(shared_server, kernel=kernel) == sorted([*names, "alone/<b>100%.csv"])
    assert files_of(shared_server, kernel=kernel, file=["seed_2", "%"]) == sorted(
        [names[1], "alone/<b>100%.csv"]
    )
    listed = output_of("runs", "--file", f"{folder}/seed_1", "--url", shared_server.url)
    assert (names[0] in listed, names[1] in listed) == (True, False)
    page = shared_server.http.get("/runs", params={"kernel": kernel, "file": "100%"}).text
    assert ("alone/&lt;b&gt;100%.csv" in page, folder in page) == (True, False)
    (run,) = shared_server.items("runs", file=names[0])
    assert f"<dt>File</dt><dd>{names[0]}<" in shared_server.http.get(f"/runs/{run['run_id']}").text
    for words, is_found in (f"{folder} seed_2", True), (f"{folder} seed_3", False):
        assert (kernel in shared_server.http.get("/kernels", params={"q": words}).text) == is_found


def test_a_renamed_file_is_the_same_run_and_keeps_its_first_name(one_server, tmp_path):
    import_into(one_server, path := table(tmp_path / "logs/first.csv", kernel := new_kernel()))
    report = import_into(one_server, path.rename(tmp_path / "second.csv"))
    assert (report.stored, report.already_there, report.faults) == (0, 1, 0)
    assert files_of(one_server, kernel=kernel) == ["logs/first.csv"]


def test_a_fact_that_is_not_text_names_no_file(shared_server):
    shared_server.post(run := new_run(facts={"import_file": ["a"]}), [result(0, new_kernel())])
    assert shared_server.items("runs", run=run["id"], file="a") == []


def test_files_with_no_device_are_told_the_flag_that_pools_them(one_server, tmp_path):
    kernel = new_kernel()
    paths = [table(tmp_path / f"{ms}.csv", kernel, ms) for ms in (1, 2)]
    said = run_command("import", *paths, "--url", one_server.url).stderr
    assert ("No GPU is named in 2 files" in said, "--device" in said) == (True, True)
    assert len(one_server.items("best", kernel=kernel)) == 2
    assert "--device" not in run_command("import", *paths, "--device", H100, "--url", one_server.url).stderr
    assert [best["device"] for best in one_server.items("best", kernel=kernel)] == [H100]
