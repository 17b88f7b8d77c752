"""Exports hold the same columns, types and values as those of a release that fetched results row by row."""

import io
import os
import subprocess
import sys

import pyarrow.parquet
import pytest

from released.surface import ROOT
from support.missing import skip_except_in_ci
from support.records import new_kernel, new_run, result
from tunebase import Client
from tunebase.formats.exporting.selection import Selection
from tunebase.formats.registry import writer_for

RELEASE = "aa322ff"
FORMATS = ("parquet", "csv", "jsonl", "t4", "helion-csv", "inductor-csv", "inductor-jsonl")
EXPORT = """
import sys
from tunebase import Client
from tunebase.formats.exporting.selection import Selection
from tunebase.formats.registry import writer_for
folder, group, *formats = sys.argv[1:]
assert hasattr(Selection, "flat_rows"), "This is not the release."
with Client() as client:
    for to in formats:
        with open(f"{folder}/{to}", "wb") as file:
            writer_for(to)(Selection(client, {"group": group}, print), file)
"""
TEXTS = ["", " padded ", "=1+1", 'a,"b"\r\nc', "naïve 核 🙂", "null", "64", "nul\0", "\u2028\x1b[0m"]
MIXED = [1, 1.5, "1", True, None, [1, [2]], {"a": {"b": None}}, 2**70, -(2**63)]


@pytest.fixture(scope="module")
def old_client(tmp_path_factory):
    folder = tmp_path_factory.mktemp(RELEASE)
    try:
        archive = subprocess.check_output(["git", "archive", RELEASE, "client"], cwd=ROOT)
    except (OSError, subprocess.CalledProcessError):
        skip_except_in_ci(
            f"git cannot read commit {RELEASE} here; a shallow clone needs `git fetch --unshallow`"
        )
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder / "client"


def post_odd_results(server):
    """Returns their group."""
    group, kernel = new_kernel(), new_kernel()
    runs = [
        new_run(group=group, search_space={"B": [1, 2]}, facts={"é": [1]}, tags={"team": "=x"}, host="@h"),
        new_run(group=group, host=None, device=None, versions=None),
        new_run(
            group=group,
            device={"name": "NVIDIA H200", "uuid": "GPU-1"},
            versions={"Triton": "3.6.0"},
            timing={"statistic": "min"},
            started_at="2026-01-02T03:04:05Z",
            search_space={"B": [1, 2]},
        ),
        new_run(group=group, search_space={"B": [1, 2]}, tags={"team": "=x"}, host="@h"),
    ]
    for number, run in enumerate(runs):
        results = [
            result(
                seq,
                kernel + "_other" * (seq % 2),
                key={"M": 2**53 + seq if seq % 2 else 0.5, "N": 8, "K": 8, "a.b": {"c": [seq]}, "é ,": text},
                config={"num_warps": 4, "mixed": mixed, "text": text, "on": seq > 3, f"only{number}": seq},
                status=("ok", "ok", "compile_error", "unfinished")[seq % 4],
                error=text if seq % 4 == 2 else None,
                latency_ms=(seq + 1) / 3,
                checked=(True, False, None)[seq % 3],
                samples=seq or None,
                facts={"f": mixed, "never": None} if seq % 2 else None,
                specialization={"T": text} if number % 2 else None,
                measured_at=f"2026-01-02T03:04:05.{seq:06}Z" if seq < 8 else None,
                kernel_hash=f"rev{seq % 3}" if seq % 3 else None,
                kernel_source=f"def k(): {seq % 3}" if seq % 3 else None,
            )
            for seq, (text, mixed) in enumerate(zip(TEXTS, MIXED, strict=True))
        ]
        server.post(run, results)
    return group


def test_each_format_is_as_it_was_wherever_pages_end(shared_server, old_client, tmp_path, monkeypatch):
    group = post_odd_results(shared_server)
    env = os.environ | {"PYTHONPATH": str(old_client), "TUNEBASE_URL": shared_server.url}
    subprocess.run(
        [sys.executable, "-c", EXPORT, tmp_path, group, *FORMATS], env=env, check=True, timeout=120
    )
    old_table = pyarrow.parquet.read_table(tmp_path / "parquet")
    assert old_table.num_rows == 36
    with Client(shared_server.url) as client:
        for page_size in (10_000, 7):
            monkeypatch.setattr("tunebase._api.client._COLUMN_PAGE_SIZE", page_size)
            for to in FORMATS:
                writer_for(to)(Selection(client, {"group": group}, print), file := io.BytesIO())
                if to == "parquet":
                    assert pyarrow.parquet.read_table(file).equals(old_table, check_metadata=True)
                else:
                    assert file.getvalue() == (tmp_path / to).read_bytes(), to
            assert client.results_table(group=group).equals(old_table)
            assert client.results_table(group=group, limit=10).num_rows == 10
