from types import SimpleNamespace

import pytest

from tunebase._tuners.triton_text import parse_config

BLOCKS = {"XBLOCK": 8, "R0_BLOCK": 512}


def taken(changes, kind="REDUCTION", blocks=BLOCKS, **meta):
    # Imported here, since every worker collects this file and only one runs it.
    from torch._inductor.runtime.coordinate_descent_tuner import CoordescTuner
    from torch._inductor.runtime.hints import HeuristicType
    from triton import Config

    from tunebase.hooks.inductor.kernels.accepted import accepted

    meta |= {"warp_size": 32, "max_threads_per_block": 1024}
    descent = CoordescTuner(size_hints={"x": 64, "r0_": 2048}, inductor_meta=meta)
    tuner = SimpleNamespace(heuristic_type=HeuristicType[kind], inductor_meta=meta, coordesc_tuner=descent)
    winner = {**blocks, "num_warps": 4, "num_stages": 1, **changes}
    config = accepted(tuner, [Config(dict(blocks), num_warps=4, num_stages=1)], winner)
    if config is not None:
        assert parse_config(str(config)) == winner
        assert {type(value) for value in config.all_kwargs().values()} == {int}
    return config is not None


@pytest.mark.parametrize(
    "changes", [{}, {"XBLOCK": 8.0}, {"XBLOCK": 1}, {"XBLOCK": 64, "R0_BLOCK": 2048, "num_warps": 32}]
)
def test_what_descent_can_reach_is_accepted(changes):
    assert taken(changes)


@pytest.mark.parametrize(
    "changes",
    [
        *({"XBLOCK": value} for value in (0, -8, 24, 128, 2**70, True, 16.0, "16", "exit()", [16], None)),
        {"R0_BLOCK": 4096},
        {"num_warps": 64},
        {"num_warps": 3},
        {"num_stages": 2},
        {"num_stages": True},
        {"num_ctas": 2},
        {"YBLOCK": 8},
        {"ir_override": "kernel.ptx"},
        {"pre_hook": "os.system"},
    ],
    ids=str,
)
def test_anything_else_is_refused(changes):
    assert not taken(changes)


def test_a_persistent_reduction_has_no_block_to_reduce_by():
    assert taken({"XBLOCK": 32}, "PERSISTENT_REDUCTION", {"XBLOCK": 8})
    assert not taken({"R0_BLOCK": 512}, "PERSISTENT_REDUCTION", {"XBLOCK": 8})


def test_a_kernels_own_limits_hold():
    assert not taken({"XBLOCK": 2}, tma_min_block_sizes={"XBLOCK": 4})
    assert not taken({"R0_BLOCK": 128}, "SPLIT_SCAN")
    assert not taken({"RSPLIT": 8}, blocks=BLOCKS | {"RSPLIT": 4})
    assert not taken({"XBLOCK": 16}, "USER_AUTOTUNE")
