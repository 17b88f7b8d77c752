"""Results as Arrow tables and pandas frames."""

import sys

import pytest

from support.records import new_kernel, new_run, result
from tunebase import Client, TunebaseError


@pytest.fixture
def client(url):
    with Client(url) as connected:
        yield connected


@pytest.fixture
def kernel(client):
    name = new_kernel()
    results = [
        result(0, name, config={"BLOCK": 2**53 + 1, "order": [0, 1]}, latency_ms=0.5),
        result(1, name, config={"fast": True}, status="timeout"),
    ]
    client.post(new_run(), results)
    return name


def test_a_table_has_a_typed_column_for_each_member(client, kernel):
    table = client.results_table(kernel=kernel)
    assert table.select(["key.M", "config.BLOCK", "config.order", "status", "latency_ms"]).to_pydict() == {
        "key.M": [512, 512],
        "config.BLOCK": [2**53 + 1, None],
        "config.order": ["[0, 1]", None],
        "status": ["ok", "timeout"],
        "latency_ms": [0.5, None],
    }
    assert client.results_table(kernel=kernel, limit=1).num_rows == 1


def test_a_frame_keeps_integers_exact_beside_missing_values(client, kernel):
    frame = client.results_frame(kernel=kernel)
    assert frame["config.BLOCK"].dropna().tolist() == [2**53 + 1]
    assert str(frame["config.fast"].dtype) == "boolean"


def test_no_match_gives_the_columns_and_no_rows(client):
    frame = client.results_frame(kernel=new_kernel())
    assert len(frame) == 0
    assert "latency_ms" in frame.columns


@pytest.mark.parametrize("package", ["pandas", "pyarrow"])
def test_a_missing_package_is_named(client, monkeypatch, package):
    monkeypatch.delitem(sys.modules, "tunebase._api.table.arrow", raising=False)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(TunebaseError, match=f"needs {package}"):
        client.results_frame(limit=1)
