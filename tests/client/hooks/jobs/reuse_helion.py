"""Launches Helion kernels: one on a GPU, or a series under Triton's interpreter with a wall clock."""

import hashlib
import json
import sys
import time
from pathlib import Path
from unittest import mock

import helion_search  # First, since it makes Helion importable on torch 2.11.
import msgspec
import torch

import tunebase

helion, hl = helion_search.helion, helion_search.hl

tested = []
helion_search.register_post_autotune_hook(lambda metrics: tested.append(metrics.num_configs_tested))


def accumulate(x, total, factor: hl.constexpr):
    for tile in hl.tile(x.size(0)):
        total[tile] = total[tile] + x[tile] * factor
    return total


def launch(x, factor=1, tuner=lambda search: search, **settings):
    def short_search(bound, args, **_):
        search = helion_search.PatternSearch(
            bound, args, initial_population=3, copies=1, max_generations=0, num_neighbors_cap=1
        )
        search.final_selection = None
        return tuner(search)

    if "configs" not in settings:
        settings |= {"autotuner_fn": short_search, "autotune_config_overrides": {"pid_type": "flat"}}
    kernel = helion.kernel(
        accumulate,
        autotune_random_seed=1,
        autotune_progress_bar=False,
        autotune_precompile=None,
        autotune_benchmark_subprocess=False,
        **settings,
    )
    total = torch.ones(len(x), device=x.device)
    tested.clear()
    started = time.perf_counter()
    output = kernel(x, total, factor).cpu()
    return {
        "seconds": time.perf_counter() - started,
        "timings": sum(tested),
        "config": kernel.bind((x, total, factor))._config.config,
        "is_right": torch.equal(total, 1 + x * factor),
        "output": hashlib.sha256(output.numpy().tobytes()).hexdigest(),
    }


class EmptyCache(helion.autotuner.base_cache.AutotuneCacheBase):
    """Helion's own caches make no key for a CPU."""

    get = put = _get_cache_key = _list_cache_entries = lambda *arguments: None


def use_wall_clock():
    clock = helion_search.wall_clock
    helion_search.benchmark_provider.do_bench = helion_search.base_search.do_bench = clock
    helion_search.base_search.interleaved_bench = lambda launches, **_: [clock(each) for each in launches]


def on_cpu(url):
    from tunebase._model.bundle import Winner, encode_bundle
    from tunebase._model.identity import config_hash
    from tunebase._model.lookup import Winners
    from tunebase.hooks.core.guard import swallowed
    from tunebase.hooks.reuse.sources import ServerSource

    use_wall_clock()
    x = torch.arange(64, dtype=torch.float32)
    given = {"configs": [helion.Config(block_sizes=[size]) for size in (16, 32)]}
    report = {}

    def step(name, *arguments, source=None, **options):
        with tunebase.capture(url, reuse=True, bundle=source, model=f"helion: {name}"):
            report[name] = launch(*arguments, **options)

    step("first", x)
    step("again", x)
    step("through a cache", x, tuner=EmptyCache)
    step("another constant", x, 2)
    step("that constant again", x, 2)
    step("given", x[:32], **given)
    step("given again", x[:32], **given)
    more = {"configs": [helion.Config(block_sizes=[size]) for size in (16, 32, 8)]}
    step("given one more", x[:32], **more)
    step("given one more again", x[:32], **more)
    with tunebase.Client(url) as client:
        stored = list(client.best(kernel="accumulate", key={"input_shapes": [[64], [64]]}))
    seed = stored[0]["config"] | {"block_sizes": [8], "num_warps": 16}
    for name, answer, budget in [
        ("seeded", Winners([], predicted=[seed]), 1),
        ("budget 0", Winners([], predicted=[seed]), 0),
        ("barred", Winners([], barred=[config_hash(each["config"]) for each in stored]), None),
    ]:
        with (
            mock.patch.object(ServerSource, "ask", return_value=answer),
            tunebase.capture(url, reuse=True, budget=budget, model=f"helion: {name}"),
        ):
            report[name] = launch(x)
    with (
        mock.patch.object(ServerSource, "ask", return_value=Winners([], predicted=[seed])),
        tunebase.capture(url, reuse=True, budget=0, model="helion: wrong"),
    ):
        verdicts = [AssertionError("planted")]  # The prediction is checked first.

        def check(*_):
            if verdicts:
                raise verdicts.pop()

        report["wrong prediction"] = launch(x, autotune_baseline_accuracy_check_fn=check)
    report["seed"], report["bars"] = seed, [each["config"] for each in stored]
    report["accepted"] = accepted_changes(x, report["first"]["config"])
    report["specializations"] = specializations(x)
    bundle = Path("bundle.json")
    bundle.write_bytes(encode_bundle([msgspec.convert(each, Winner) for each in stored]))
    step("from a bundle", x, source=bundle)
    bound_kernel = sys.modules["helion.runtime.kernel"].BoundKernel
    compile_config = bound_kernel.compile_config

    def fail_once(*arguments, **options):
        bound_kernel.compile_config = compile_config
        raise RuntimeError("planted")

    bound_kernel.compile_config = fail_once
    step("failing", x, source=bundle)
    assert not swallowed, swallowed[0]
    return report


def unstarted_search(x, factor=1, **settings):
    arguments = (x, torch.ones(len(x)), factor)
    return helion_search.PatternSearch(helion.kernel(accumulate, **settings).bind(arguments), arguments)


def specializations(x):
    from tunebase.hooks.helion.specialization import specialization_of

    searches = {
        "plain": unstarted_search(x),
        "seed": unstarted_search(x, autotune_random_seed=7),
        "stride": unstarted_search(torch.ones(128)[::2]),
        "setting": unstarted_search(x, fast_math=True),
    }
    return {name: specialization_of(search) for name, search in searches.items()}


def accepted_changes(x, config):
    from tunebase.hooks.helion.accepted import accepted_config

    search = unstarted_search(x)
    changes = {
        "none": {},
        "in range": {"num_warps": 8},
        "out of range": {"num_stages": 1000},
        "no power of two": {"block_sizes": [24]},
        "too many": {"block_sizes": [16, 16]},
        "code": {"load_eviction_policies": ["'); print('", ""]},
        "code for a number": {"num_warps": "print(1)"},
        "a file": {"advanced_controls_file": "controls.acf"},
        "unknown": {"ir_override": "kernel.ptx"},
    }
    return [name for name, change in changes.items() if accepted_config(search, config | change) is not None]


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(on_cpu(sys.argv[1]), default=str))
    else:
        has_gpu = torch.cuda.is_available()
        if not has_gpu:
            use_wall_clock()
        x = torch.arange(2**22 if has_gpu else 64, dtype=torch.float32, device="cuda" if has_gpu else "cpu")
        print(
            json.dumps(
                launch(x, tuner=helion_search.LocalAutotuneCache if has_gpu else EmptyCache), default=str
            )
        )
