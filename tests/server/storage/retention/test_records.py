import pytest

from tunebase._model.errors import TunebaseError
from tunebase_server.storage.db.pruned import pack, unpack

ROWS = [
    (0, 9, "ok", "screen", 0.1 + 0.2, 5e-324, 11, True, None, -(2**55), 2**60, '{"launch":"a","own":true}'),
    (1, 2, "skipped", "copied", None, None, None, False, None, None, 2**60, None),
    (2**63 - 1, 2, "ok", "screen", 1e300, 0.0, 1, None, "config", 5, 7, None),
]


@pytest.mark.parametrize("rows", [ROWS, ROWS[:1], ROWS[1:], ROWS[::2]])
def test_a_record_gives_back_exactly_what_went_in(rows):
    assert list(unpack(pack(rows))) == rows


def test_a_record_of_a_later_version_is_refused():
    with pytest.raises(TunebaseError, match="version 2"):
        unpack(b"\x02" + pack(ROWS)[1:])
