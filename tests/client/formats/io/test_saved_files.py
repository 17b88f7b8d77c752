"""Files as people save them."""

import gzip
import json
import zipfile

import pytest

from support.importing import read_file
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


@pytest.mark.parametrize("stump", ["mm,H1", "mm,H100,512,64,ok,", "mm,H100,512,64,ok,0.01"])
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


def test_a_row_of_totals_is_no_result(saved):
    read = read_file(saved(f"```csv\n{CLEAN}Total,,1536,224,,1.2625\n```\n"))
    assert (timings(read), read.faults, sum(read.skipped.values())) == (EXPECTED, [], 1)


def test_a_json_array_with_its_numbers_as_text(saved):
    rows = [{"kernel": "mm", "config.BLOCK": "32", "status": "ok", "latency_ms": "0.0125"}]
    assert timings(read_file(saved(json.dumps(rows, indent=2)))) == EXPECTED[:1]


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
def test_utf_8_may_hold_a_windows_byte(saved, mark, ascii_rows):
    row = "modèle,H100,512,64,ok,0.5\n"
    text = mark + HEADER + row + "mm,H100,512,32,ok,0.0125\n" * ascii_rows
    results = read_file(saved(text.encode() + row.encode("cp1252"))).results
    assert [results[0]["kernel"], results[-1]["kernel"]] == ["modèle", "modèle"]
