import gzip
import itertools
import json
import zlib
from pathlib import Path

import pytest
from msgspec.structs import replace

from tunebase import TunebaseError
from tunebase._model.bundle import Bundle, Winner, encode_bundle
from tunebase._model.precedent import BundleRule
from tunebase._tuners.specialization import of_helion

RELEASED = Path(__file__).parents[3] / "released"
VERSION_1 = (RELEASED / "239110c/bundle-1.json").read_bytes()
VERSION_2 = (RELEASED / "bundle-2.json").read_bytes()


def winner(n=1, **members):
    return Winner(**{"kernel": "k", "key": {"n": n}, "device": "H100", "config": {"B": n}} | members)


@pytest.fixture
def opened(tmp_path):
    paths = (tmp_path / str(number) for number in itertools.count())

    def open_bundle(content):
        (path := next(paths)).write_bytes(content)
        return Bundle(path)

    return open_bundle


def reformatted(content):
    bundle = json.loads(content)
    return json.dumps(bundle | {"winners": bundle["winners"][::-1]}, indent=2, sort_keys=True).encode()


def with_lines_swapped(content):
    first, one, other, last = content.splitlines()
    return b"\n".join([first, other + b",", one.rstrip(b","), last, b""])


EDITS = {
    "as written": bytes,
    "gzipped": gzip.compress,
    "reformatted": reformatted,
    "lines swapped": with_lines_swapped,
    "key respelled": lambda content: content.replace(b'{"m":2,"n":1024}', b'{"n":1024.0,"m":2}'),
    "Windows line ends": lambda content: content.replace(b"\n", b"\r\n"),
    "later members": lambda content: content.replace(b'{"kernel"', b'{"new":1,"kernel"'),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("version", [1, 2])
def test_a_saved_bundle_opens_whole_however_it_was_edited(opened, version, edit):
    bundle = opened(EDITS[edit]({1: VERSION_1, 2: VERSION_2}[version]))
    (add,) = bundle.winners("add", "0100", {"input_shapes": [[64]]})
    (scale,) = bundle.winners("scale", "f990", {"n": 1024, "m": 2.0})
    assert bundle.version == version
    assert (add.specialization, add.config) == (of_helion("a1"), {"block_sizes": [32]})
    assert (scale.specialization, scale.config) == (None, {"BLOCK": 256, "num_warps": 8})
    assert bundle.winners("scale", None, {"n": 1024, "m": 2}) == []


def test_each_key_gets_just_its_winners_wherever_blocks_end(opened):
    counts = {n: 900 if n in (0, 77, 999) else n % 3 for n in range(1000)}
    winners = {
        n: [winner(n, specialization={"T": f"{size:03}é\n]"}) for size in range(count)]
        for n, count in counts.items()
    }
    bundle = opened(encode_bundle(itertools.chain(*winners.values())))
    assert {n: bundle.winners("k", None, {"n": n}) for n in winners} == winners
    assert bundle.winners("a", None, {}) == bundle.winners("z", None, {}) == []
    assert opened(encode_bundle([])).winners("k", None, {}) == []


def test_another_list_may_follow_the_winners(opened):
    first, rest = encode_bundle([winner()]).split(b"\n", 1)
    later = rest.replace(b"]}\n", b'],"rules":[\n' + b'{"for":"k"},\n' * 10_000 + b"{}]}\n")
    first = first.replace(b"%08x" % zlib.crc32(rest), b"%08x" % zlib.crc32(later))
    assert opened(first + b"\n" + later).winners("k", None, {"n": 1}) == [winner()]


def test_an_open_bundle_outlives_its_replacement_and_notices_being_overwritten(tmp_path):
    path, new = tmp_path / "bundle", tmp_path / "new"
    path.write_bytes(encode_bundle([winner()]))
    new.write_bytes(encode_bundle([winner(config={"B": 2})]))
    first = Bundle(path)
    new.replace(path)
    assert first.winners("k", None, {"n": 1}) == [winner()]
    second = Bundle(path)
    path.write_bytes(encode_bundle([winner(config={"B": 3})]))
    with pytest.raises(TunebaseError, match="overwritten"):
        second.winners("k", None, {"n": 1})


def test_the_bytes_change_just_when_a_choice_does(opened):
    def fallback(winners):
        return min(winners, key=lambda w: (not w.pinned, not w.confirmed, w.timing["statistic"])).config["B"]

    methods = [
        winner(timing={"statistic": name}, config={"B": b})
        for name, b in zip("abcd", (1, 2, 1, 2), strict=True)
    ]
    for pinned in ("", "bc"):
        by_choice = {}
        for flags in itertools.product([False, True], repeat=4):
            winners = [
                replace(each, confirmed=flag, pinned=name in pinned, latency_ms=1.0 + sum(flags))
                for each, flag, name in zip(methods, flags, "abcd", strict=True)
            ]
            content = by_choice.setdefault(fallback(winners), encode_bundle(winners))
            assert encode_bundle(reversed(winners)) == content
            assert fallback(opened(content).winners("k", None, {"n": 1})) == fallback(winners)
        assert len(by_choice) == 2


BAD = {
    "newer": (VERSION_2.replace(b'"version":2', b'"version":3'), "Upgrade tunebase"),
    "cut": (VERSION_1[:200], "is not a bundle"),
    "cut after a line": (b"".join(VERSION_2.splitlines(keepends=True)[:2]), "is not a bundle"),
    "cut gzip": (gzip.compress(VERSION_2)[:-9], "is not a bundle"),
    "zeroed": (VERSION_2.replace(b"scale", bytes(5)), "is not a bundle"),
    "wrong type": (VERSION_2.replace(b'"scale"', b"1"), "is not a bundle"),
    "first line alone": (encode_bundle([]).splitlines(keepends=True)[0], "is not a bundle"),
    "empty": (b"", "is not a bundle"),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_bundle_is_one_clear_error(opened, fault):
    content, message = BAD[fault]
    with pytest.raises(TunebaseError, match=message):
        opened(content)


@pytest.mark.parametrize("edit", [bytes, reformatted])
def test_rules_are_found_by_name_or_kind_and_leave_the_winners_alone(opened, edit):
    names = ["a", "ab", "triton_poi_a", "triton_poi_b", "triton_red_a"]
    winners = [winner(n, kernel=name) for name in [*names, "z"] for n in range(150)]
    rules = [
        BundleRule(kernel=name, key={"n": n}, slowdowns=[({"B": n}, 1.0), ({"B": 0}, 1.5)], barred=["f" * 99])
        for name in names
        for n in range(150)
    ]
    assert encode_bundle(winners, rules) == encode_bundle(winners[::-1], rules[::-1])
    bundle = opened(edit(encode_bundle(winners, rules)))

    def found(name, kind=None):
        return sorted(bundle.rules(name, None, {"n": 7}, kind), key=lambda each: (each.kernel, each.key["n"]))

    assert found("a") == rules[:150]
    assert found("triton_poi_ab", "triton_poi_") == rules[300:600]
    assert [each.slowdowns for each in found("z")] == [[({"B": n}, 1.0)] for n in range(150)]
    assert found("b") == []
    assert all(bundle.winners(each.kernel, None, each.key) == [each] for each in winners[::37] + winners[-1:])


def test_a_prediction_reads_a_bounded_part_of_a_large_bundle(opened):
    bundle = opened(encode_bundle(winner(n) for n in range(10_000, 30_000)))
    sizes = [each.key["n"] for each in bundle.rules("k", None, {"n": 20_000}, None)]
    assert sizes == list(range(19_800, 20_200))
