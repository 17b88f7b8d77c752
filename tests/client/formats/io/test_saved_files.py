"""Files as people save them."""

import gzip
import json
import zipfile

import pytest

from support.importing import import_into, read_file
from tunebase.formats.io.flags import ColumnFlags, ImportFlags
from tunebase.formats.io.report import ImportReport
from tunebase.formats.io.source import CUT_OFF, InputFile
from tunebase.formats.io.text import FormatError, cleaned

HEADER = "kernel,device,key.M,config.BLOCK,status,latency_ms\n"
CLEAN = f"{HEADER}mm,H100,512,32,ok,0.0125\nmm,H100,512,64,ok,1.250\nmm,H100,512,128,timeout,\n"
EXPECTED = [(0, {"BLOCK": 32}, 0.0125), (1, {"BLOCK": 64}, 1.25), (2, {"BLOCK": 128}, None)]


def each_line(before, after=""):
    return "".join(f"{before}{line}{after}\n" for line in CLEAN.splitlines())


SAVINGS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-be"),
    "utf-16 with no mark, in colour": each_line("\x1b[32m", "\x1b[0m").encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "a comma in a name, between semicolons": each_line("", ",x").replace(",", ";").replace(";x", ";a, b", 1),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "decimal commas": CLEAN.replace(",", ";").replace("0.0", "0,0").replace("1.2", "1,2"),
    "tabs": CLEAN.replace(",", "\t"),
    "letter case": CLEAN.replace(HEADER, "Kernel,DEVICE,Key.M,CONFIG.BLOCK,Status,Latency ms\n").replace(
        "ok", "OK"
    ),
    "titles": "Résultats, mars\n\n".encode("cp1252") + CLEAN.replace("\nmm", "\n,,,,,\n\nmm").encode(),
    "repeated header": CLEAN.replace("0.0125\n", f"0.0125\n\ufeff{HEADER}"),
    "colours": each_line("\x1b[32m", "\x1b[0m"),
    "timestamps": each_line("2026-03-01T10:00:00.123Z [rank1]: "),
    "full-width digits": CLEAN.replace("32", "\uff13\uff12").replace("1.2", "\uff11\uff0e\uff12"),
    "no last line end": CLEAN.rstrip(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "file"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def timings(read):
    return [(result["seq"], result["config"], result.get("latency_ms")) for result in read.results]


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_saved_another_way_reads_the_same(saved, saving):
    read = read_file(saved(SAVINGS[saving]))
    assert (timings(read), read.faults, read.skipped) == (EXPECTED, [], {})
    assert [search.device.name for search in read.searches] == ["H100"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("ascii_rows", [0, 3000])
def test_accents_are_read_wherever_they_first_come(saved, encoding, ascii_rows):
    text = HEADER + "mm,H100,512,32,ok,0.0125\n" * ascii_rows + "modèle,H100,512,64,ok,0.5\n"
    assert read_file(saved(text.encode(encoding))).results[-1]["kernel"] == "modèle"


def test_a_character_may_straddle_two_reads(saved):
    for shift in range(3):
        text = f"{HEADER}{'x' * shift}{'█' * 30_000},H100,512,32,ok,0.5\n"
        (row,) = InputFile(saved(text), ImportFlags(), ImportReport(pytest.fail), {}).rows(bool, "latency_ms")
        assert row["kernel"] == "x" * shift + "█" * 30_000


def test_a_workbook_is_refused_with_the_remedy(tmp_path):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        book.writestr("sheet1.xml", CLEAN)
    with pytest.raises(FormatError, match="save a workbook as CSV"):
        read_file(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    ("delimiter", "cell", "latency", "expected"),
    [("\t", "64,32", "1.250", "64,32"), (";", "64,32", "1.25", "64,32"), (";", "0,5", "1,25", 0.5)],
)
def test_the_latency_column_decides_the_decimal_mark(saved, delimiter, cell, latency, expected):
    text = HEADER.replace(",", delimiter) + delimiter.join(["mm", "H100", "512", cell, "ok", latency]) + "\n"
    assert timings(read_file(saved(text))) == [(0, {"BLOCK": expected}, 1.25)]


@pytest.mark.parametrize(
    ("latency", "cells", "expected"),
    [
        ("1.25", ["128,256", "64,32"], ["128,256", "64,32"]),
        ("1.250", ["128 256", "64 32"], ["128 256", "64 32"]),
        ("1.25", ["16,384", "1,024"], [16384, 1024]),
        ("1,25", ["1,5", "0,5"], [1.5, 0.5]),
        ("1,25", ["64,32", "64,32,16"], ["64,32", "64,32,16"]),
        ("1.25", ["128,256", "64"], [64]),
        ("1,25", ["64,32", "[64,32]"], [[64, 32]]),
    ],
)
def test_its_column_shows_whether_a_cell_is_one_number(saved, latency, cells, expected):
    read = read_file(saved("config.t\tlatency_ms\n" + "".join(f"{cell}\t{latency}\n" for cell in cells)))
    assert [(each["config"]["t"], each["latency_ms"]) for each in read.results] == [
        (t, 1.25) for t in expected
    ]
    assert ["one number or several" in fault for fault in read.faults] == [True] * (2 - len(expected))


def test_the_commoner_decimal_mark_does_not_decide(saved):
    read = read_file(saved("config.t\tlatency_ms\n1\t0,5\n2\t0,25\n3\t0.75\n4\t1.250\n"))
    assert [result["latency_ms"] for result in read.results] == [0.5, 0.25, 0.75]
    assert "file:5: 1.250 is ambiguous" in read.faults[0]


def test_an_ambiguous_number_is_not_guessed(saved):
    read = read_file(saved(HEADER.replace(",", ";") + "mm;H100;512;32;ok;1,250\n"))
    assert read.results == []
    assert "file:2: 1,250 is ambiguous" in read.faults[0]


@pytest.mark.parametrize(
    "row", ["mm,H100,512,16,ok,fast", "mm,H100", 'mm,"H100,512', "mm,H100,512,16,ok,0,5"]
)
def test_a_bad_row_costs_only_itself(saved, row):
    read = read_file(saved(CLEAN.replace(HEADER, f"{HEADER}{row}\n")))
    assert timings(read) == [(seq + 1, *rest) for seq, *rest in EXPECTED]
    assert ["file:2: " in fault for fault in read.faults] == [True]


@pytest.mark.parametrize("stump", ["mm,H1", "mm,H100,512,64,ok,"])
def test_a_cut_off_last_line_costs_that_line(saved, stump):
    read = read_file(saved(f"{HEADER}mm,H100,512,32,ok,0.012500\n{stump}"))
    assert (timings(read), read.faults, read.skipped) == (EXPECTED[:1], [], {CUT_OFF: 1})


def test_utf_16_may_be_cut_inside_a_character(saved):
    read = read_file(saved(f"{CLEAN}mm,H1".encode("utf-16")[:-1]))
    assert (timings(read), read.faults, read.skipped) == (EXPECTED, [], {CUT_OFF: 1})


def test_cut_gzip_keeps_the_rows_before_the_cut(saved):
    rows = "".join(f"mm,H100,512,{block},ok,0.5\n" for block in range(3000))
    read = read_file(saved(gzip.compress((HEADER + rows).encode())[:-500]))
    assert 2000 < len(read.results) < 3000
    assert ["gzip data is cut short" in fault for fault in read.faults] == [True]


@pytest.mark.parametrize(
    ("prefix", "rank"),
    [("[rank3]:", 3), ("12:00:01 [default2]: ", 2), ("7: ", 7), ("[2026-01-02 03:04:05,678] ", None)],
)
def test_a_prefix_is_set_apart(prefix, rank):
    line = cleaned(1, f"{prefix}AUTOTUNE mm(1x2)\r\n")
    assert (line.prefix, line.text, line.rank) == (prefix, "AUTOTUNE mm(1x2)", rank)


@pytest.mark.parametrize("indent", [None, 1])
def test_a_large_unclosed_document_gives_all_that_is_whole(saved, indent):
    cache = {str(n): {"time": n / 7, "fine": True, "text": 'a\\"' * 20} for n in range(12_000)}
    text = json.dumps({"name": "k", "cache": cache}, indent=indent)
    source = InputFile(saved(text[:-30]), ImportFlags(), ImportReport(pytest.fail), {})
    name, *items = source.json_items({"cache"})
    assert (name.path, name.value) == (("name",), "k")
    assert [(item.path[1], item.value) for item in items] == list(cache.items())[:-1]
    assert source.report.skipped == {CUT_OFF: 1}


def test_flags_describe_any_table(saved):
    path = saved(
        '{"n": 8, "p": {"tile": [1, 2]}, "t": {"gpu": 95.1}, "seq": 4}\n'
        '{"n": 8, "p": {"tile": 3}, "t": {"gpu": Infinity}}\n'
    )
    first, second = read_file(
        path, columns=ColumnFlags(latency="t.gpu", unit="us", key=("n",), config=("p",))
    ).results
    wanted = {
        "seq": 0,
        "key": {"n": 8},
        "config": {"tile": [1, 2]},
        "latency_ms": 0.0951,
        "facts": {"seq": 4},
    }
    assert first.items() >= wanted.items()
    assert second["status"] == "failed"
    with pytest.raises(FormatError, match=r"--key-column m matches none of its columns: n, p\.tile"):
        read_file(path, columns=ColumnFlags(latency="t.gpu", unit="us", key=("m",), config=("p",)))


def test_a_row_of_totals_is_refused_and_a_kernel_of_that_name_is_read(saved):
    read = read_file(saved(f"```csv\n{CLEAN}Total,,1536,224,,1.2625\naverage,H100,,8,ok,0.5\n```\n"))
    assert timings(read)[:3] == EXPECTED
    assert [(result["kernel"], result["latency_ms"]) for result in read.results[3:]] == [("average", 0.5)]
    assert ["file:6: Total may be a row of totals" in fault for fault in read.faults] == [True]


@pytest.mark.parametrize("above", ["0.014", "0.014000"])
def test_the_last_row_may_have_fewer_decimals_and_no_line_end(saved, above):
    read = read_file(saved(HEADER + f"mm,H100,512,32,ok,{above}\n" * 3 + "mm,H100,512,64,ok,0.01"))
    assert timings(read)[3:] == [(3, {"BLOCK": 64}, 0.01)]


@pytest.mark.parametrize("indent", [None, 1])
def test_json_may_be_in_a_code_fence(saved, indent):
    row = {"kernel": "mm", "config.BLOCK": 32, "latency_ms": 0.0125}
    text = json.dumps([row], indent=indent) if indent else json.dumps(row)
    read = read_file(saved(f"```json\n{text}\n```"))
    assert (timings(read), read.faults, read.skipped) == (EXPECTED[:1], [], {})


def test_a_json_array_with_its_numbers_as_text(saved):
    rows = [{"kernel": "7", "config.BLOCK": "32", "latency_ms": "0.0125", "versions.triton": "3.10"}]
    read = read_file(saved(json.dumps(rows, indent=2)))
    assert (timings(read), read.searches[0].versions) == (EXPECTED[:1], {"triton": "3.10"})


@pytest.mark.parametrize(
    "cell", ["B: 2, num_warps: 4", "Config(B=2, num_warps=4)", "{'B': 2, 'num_warps': 4}"]
)
def test_one_cell_may_hold_a_whole_config(saved, cell):
    columns = ColumnFlags(latency="t", unit="s", config=("cfg",))
    assert timings(read_file(saved(f'cfg,t\n"{cell}",0.002\n'), columns=columns)) == [
        (0, {"B": 2, "num_warps": 4}, 2)
    ]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("ascii_rows", [0, 3000])
def test_a_table_that_mixes_encodings_is_not_garbled(saved, mark, ascii_rows):
    row = "modèle,H100,512,64,ok,0.5\n"
    text = mark + HEADER + "mm,H100,512,32,ok,0.0125\n" * ascii_rows + row
    read = read_file(saved(text.encode() + row.encode("cp1252")))
    assert [result["kernel"] for result in read.results] == ([] if mark else ["mm"] * ascii_rows)
    assert [f"file:{1 if mark else ascii_rows + 2}: the file mixes" in f for f in read.faults] == [True]


def test_a_log_may_hold_any_bytes(saved):
    path = saved("10%|██".encode()[:-1] + b"\x81\nAUTOTUNE mm(1x2)\n")
    lines = InputFile(path, ImportFlags(), ImportReport(pytest.fail), {}).lines()
    assert [line.text[:4].encode() for line in lines] == [b"10%|", b"AUTO"]


def test_a_comment_above_a_json_document_is_named(saved, server):
    report = import_into(server, saved("// tuned in March\n" + json.dumps({"1": {"B": 2}}, indent=1)))
    assert ["begins with a comment" in message for message in report.messages] == [True]
