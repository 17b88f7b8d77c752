"""Real logs and public files give their known counts and winners."""

import csv
import json
from collections import Counter

import pytest

from support.importing import read_file
from tunebase._tuners import helion, triton_text


def table(path, *prefixes):
    with path.open(newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["file"].startswith(prefixes)]
    assert rows
    return rows


def fastest(read):
    return min((result for result in read.results if result["status"] == "ok"), key=lambda r: r["latency_ms"])


def test_real_logs(real_data):
    for row in table(real_data / "logs/expected.tsv", "helion", "triton"):
        read = read_file(real_data / "logs" / row["file"])
        counts = Counter(result["status"] for result in read.results)
        assert (counts["ok"], counts["failed"]) == (int(row["ok_rows"]), int(row["failed_rows"]))
        assert f"{fastest(read)['latency_ms']:.6f}" == row["fastest_ms"]


@pytest.mark.parametrize(
    ("folder", "parse"),
    [
        ("helion-csv", helion.parse_config),
        ("kernel-tuner", json.loads),
        ("t4", json.loads),
        ("dejavu", lambda text: triton_text.parse_config(text.partition(" -> ")[2])),
    ],
)
def test_public_files(real_data, folder, parse):
    for row in table(real_data / "public/SOURCES.tsv", folder):
        read = read_file(real_data / "public" / row["file"])
        assert (read.format, len(read.results), len(read.searches)) == (folder, int(row["rows"]), 1)
        assert sum(result["status"] == "ok" for result in read.results) == int(row["ok_timings"])
        assert len({str(result["key"]) for result in read.results}) == int(row["problems"])
        best = fastest(read)
        assert (best["latency_ms"], best["config"]) == (float(row["best_time"]), parse(row["best_config"]))


def test_public_moe_configs(real_data):
    for row in table(real_data / "public/SOURCES.tsv", "vllm-moe/E="):
        read = read_file(real_data / "public" / row["file"])
        by_tokens = {result["key"]["M"]: result["config"] for result in read.results}
        assert len(by_tokens) == int(row["problems"])
        assert by_tokens[1] == json.loads(row["best_config"].removeprefix("M=1 "))
