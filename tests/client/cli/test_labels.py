import pytest

from tunebase._display import labels
from tunebase._display.values import counted, latency


@pytest.mark.parametrize(
    ("ms", "shown"),
    [
        (None, ""),
        (0, "0 µs"),
        (0.00051234, "0.5123 µs"),
        (0.0123, "12.30 µs"),
        (0.99994, "999.9 µs"),
        (0.99996, "1.000 ms"),
        (1.2341, "1.234 ms"),
        (12345.6, "12,346 ms"),
    ],
)
def test_a_latency_is_in_microseconds_below_a_millisecond(ms, shown):
    assert latency(ms) == shown


def test_a_noun_agrees_with_its_count():
    assert [counted(n, "config") for n in (0, 1, 2048)] == ["0 configs", "1 config", "2,048 configs"]
    assert counted(2, "search") == "2 searches"
    assert [counted(n, "run has", "runs have") for n in (1, 2)] == ["1 run has", "2 runs have"]


def test_a_long_name_keeps_both_ends():
    name = "triton_red_fused_" + "add_mul_" * 20 + "17"
    assert labels.kernel_label(name, 30) == "triton_red_fused_add…dd_mul_17"
    assert labels.kernel_label("matmul") == "matmul"


def test_unknown_things_show_no_hash_and_stay_apart():
    assert (
        labels.environment_label("unknown device 835d0000…00ab, triton 3.6") == "unknown device, triton 3.6"
    )
    names = ["unnamed-3f9c0a1b77de", "matmul", "unnamed-000c0a1b77de", "matmul"]
    shown = labels.distinct_labels(names, labels.kernel_label)
    assert list(shown.values()) == ["unnamed kernel (1)", "matmul", "unnamed kernel (2)"]
    assert labels.readable_facts({"import_rows": "2:c4ea", "import_file": "a"}) == {"import_file": "a"}


def test_a_long_key_says_how_many_members_it_leaves_out():
    key = {"M": 512, "strides": [[4096, 1]] * 9, "N": 64}
    assert labels.short_key(key, 30) == "M=512 N=64 +1 more"
    assert labels.short_key('{"M": 512}') == "M=512"
