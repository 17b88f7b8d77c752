import sys
from operator import itemgetter

import pytest

from tunebase._display.values import milliseconds, pairs
from tunebase.cli.render.output import TerminalColumn, print_table, table_lines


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
    assert " ".join(lines).split() == " ".join(cells).split()


def test_a_pipe_gets_each_row_whole_on_one_line(capsys):
    rows = [["", "x=1 " * 5000 + "end", "1"], ["a b", "", "22"], ["c", "y=2", ""], ["", "", "3"]]
    columns = [TerminalColumn("c", itemgetter(place), place == 2, wraps=place == 1) for place in range(3)]
    print_table(rows, columns)
    _headings, _rule, *lines = capsys.readouterr().out.splitlines()
    assert [line.split() for line in lines] == [" ".join(row).split() for row in rows]
    assert len(lines[0]) == len(lines[1]) == len(lines[3])


def test_a_long_word_takes_its_room_from_the_other_columns():
    columns = [TerminalColumn("c", itemgetter(place), wraps=True) for place in range(2)]
    lines = table_lines([["a " * 30, "b" * 30 + " c"]], columns, 40)
    assert max(map(len, lines)) == 40
