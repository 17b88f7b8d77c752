import sys

import pytest

from tunebase._display.values import milliseconds, pairs
from tunebase.cli.render.output import TerminalColumn, print_table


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
