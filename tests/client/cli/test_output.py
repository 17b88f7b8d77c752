import sys
from operator import itemgetter

import pytest

from tunebase._display.values import milliseconds, pairs
from tunebase.cli.options import Format
from tunebase.cli.render.output import TerminalColumn, latency_column, print_rows, print_table, table_lines


def test_a_terminal_gets_folded_cells_and_loses_nothing(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "40")
    config = pairs({f"PARAMETER_{number}": 128 for number in range(8)})
    columns = [
        TerminalColumn("ms", lambda row: "0.01010", is_numeric=True),
        TerminalColumn("config", str, wraps=True),
    ]
    print_table([config], columns)
    _headings, _rule, *lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 40
    assert " ".join(lines).split() == ["0.01010", *config.split()]


@pytest.mark.parametrize(
    ("value", "shown"), [(0.0101, "0.01010"), (0.00051234, "0.0005123"), (999.97, "1000"), (12345.6, "12346")]
)
def test_latencies_have_no_exponent(value, shown):
    assert milliseconds(value) == shown


def test_members_are_spelled_as_filters_take_them():
    assert (
        pairs({"a": None, "b": True, "c": [1, 2], "d": "fp16", "e": ""})
        == 'a=null b=true c=[1,2] d=fp16 e=""'
    )


@pytest.mark.parametrize("width", [1, 30, 60])
def test_no_word_is_cut_however_narrow_the_terminal(width):
    cells = ["[bold]fixed :smile: text", "7", "A_LONG_PARAMETER=128 核=1 b=2"]
    columns = [TerminalColumn("c", itemgetter(place), place == 1, wraps=place == 2) for place in range(3)]
    _headings, _rule, *lines = table_lines([cells], columns, width)
    # A cell that goes under its row follows its heading.
    assert " ".join(line.removeprefix("    c: ") for line in lines).split() == " ".join(cells).split()


def test_a_pipe_gets_each_row_whole_on_one_line(capsys):
    rows = [["", "x=1 " * 5000 + "end", "1"], ["a b", "", "22"], ["c", "y=2", ""], ["", "", "3"]]
    columns = [TerminalColumn("c", itemgetter(place), place == 2, wraps=place == 1) for place in range(3)]
    print_table(rows, columns)
    _headings, _rule, *lines = capsys.readouterr().out.splitlines()
    assert [line.split() for line in lines] == [" ".join(row).split() for row in rows]
    assert len(lines[0]) == len(lines[1]) == len(lines[3])


@pytest.mark.parametrize("width", [80, 120])
def test_long_names_and_keys_leave_the_figures_on_the_page(width):
    name, key = "triton_red_fused_" + "add_mul_" * 17, "strides=" + "[4096,1]," * 20
    row = [name, key, *["1,234,567"] * 5]
    columns = [TerminalColumn("two words", itemgetter(p), p > 1, wraps=p < 2) for p in range(len(row))]
    lines = table_lines([row], columns, width)
    assert max(map(len, lines)) <= width
    assert [line.count("1,234,567") for line in lines if "1,234,567" in line] == [5]
    assert ["".join(lines).count(part) for part in ("add_", "mul_", "4096")] == [17, 17, 20]


def test_figures_that_have_no_room_go_under_their_row():
    columns = [TerminalColumn(name, itemgetter(name), is_numeric=True) for name in "abc"]
    lines = table_lines([dict.fromkeys("abc", "1,234,567")], columns, 24)
    assert lines[2:] == ["1,234,567  1,234,567", "    c: 1,234,567"]


def test_two_unknown_devices_get_two_tables_and_no_hash(capsys):
    rows = [{"on": f"mm on unknown device {digit * 8}…{digit * 4}", "ms": 0.5} for digit in "ab"]
    print_rows(rows, Format.table, [latency_column("ms", "latency")], title=itemgetter("on"))
    lines = capsys.readouterr().out.splitlines()
    assert [lines[0], lines[3], lines[5]] == [
        "mm on unknown device (1)",
        "500.0 µs",
        "mm on unknown device (2)",
    ]
