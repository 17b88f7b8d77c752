"""One made-up search, as each of Inductor's logs would print it."""

import json
import math

# (BLOCK_M, BLOCK_K, BLOCK_N, num_warps), or None for cuBLAS; and the time.
CHOICES = [(None, 0.031264), ((32, 16, 64, 2), 0.020512), ((64, 32, 128, 16), 0.012288)]
LOGGER = "E0102 03:04:05.678000 77 torch/_inductor/select_algorithm.py:12] [0/0] "
TOO_LARGE = (
    "No valid triton configs. OutOfMemoryError: out of resource: triton_mm Required: 9 Hardware limit:8"
)


def json_line(info, time, m=64, device="cuda:0", **changes):
    nodes = [
        {"name": "a", "type": "Buffer", "dtype": "torch.float16", "device": device, **layout}
        for layout in ({"stride": "(32, 1)", "size": f"({m}, 32)"}, {"stride": "(1, 32)", "size": "(32, 16)"})
    ]
    shared = {"op_name": "mm", "cuda_device_name": "Test GPU", "cuda_device_count": 1, "input_nodes": nodes}
    shared |= {"autotuning_time": 0.5, "precompile_time": 2.0, "prescreening_time": None}
    return json.dumps(info | shared | {"benchmark_result": time} | changes) + "\n"


def info_of(tile):
    if tile is None:
        return {"backend": "extern", "kernel_call_name": "extern_kernels.mm"}
    info = {"tile_shape": str(tile[:3]), "num_stages": 2, "num_warps": tile[3], "GROUP_M": 8}
    return info | {"allow_tf32": "False", "acc_type": "tl.float32", "kpack": 2, "backend": "Triton"}


def json_lines(choices=CHOICES, **changes):
    return "".join(json_line(info_of(tile), time, **changes) for tile, time in choices)


def mm_entry(choices=CHOICES, m=64):
    def stated(tile):
        names = ("BLOCK_M", "BLOCK_K", "BLOCK_N", "num_warps")
        return {"type": "triton", "num_stages": 2, **dict(zip(names, tile, strict=True))}

    listed = [(stated(tile) if tile else {"type": "cublas"}) | {"time": time} for tile, time in choices]
    return {f"({m}, 32, 16)": listed, "kernel_type": "mm"}


def table(choices=CHOICES, m=64, seconds=0.5, first_counter=0):
    lines = [
        f"AUTOTUNE mm({m}x32, 32x16)",
        "strides: [32, 1], [1, 32]",
        "dtypes: torch.float16, torch.float16",
    ]
    best = min(time for _, time in choices)
    for counter, (tile, time) in sorted(enumerate(choices, first_counter), key=lambda pair: pair[1][1]):
        name, description = "mm", ""
        if tile:
            name = f"triton_mm_{counter}"
            description = (
                f"ACC_TYPE='tl.float32', ALLOW_TF32=False, BLOCK_K={tile[1]}, BLOCK_M={tile[0]}, "
                f"BLOCK_N={tile[2]}, EVEN_K=True, GROUP_M=8, num_stages=2, num_warps={tile[3]}"
            )
        lines.append(f"  {name} {time:.4f} ms {best / time:.1%} {description}")
    lines.append(
        f"SingleProcess AUTOTUNE benchmarking takes {seconds:.4f} seconds and 2.0000 seconds precompiling "
        f"for {len(choices)} choices"
    )
    return [f"{line}\n" for line in lines]


def saved(path, text):
    path.write_text("".join(text))
    return path


def failure(error=TOO_LARGE, tile=(256, 128, 256, 8)):
    """The error for a choice that did not compile, and its traceback."""
    description = table([(tile, 1)])[3].partition("% ")[2].strip()
    text = f"Exception {error} for benchmark choice TritonTemplateCaller(/tmp/c1.py, {description})"
    return [f"{LOGGER}{line}\n" for line in f"{text}\nTraceback:\nRuntimeError: {error}".splitlines()]


def debug_lines(time=0.004):
    row = "XBLOCK: {}, num_warps: 4, num_ctas: 1, num_stages: 1, maxnreg: None: {:f}, nreg 16, nspill 0, "
    best, failed = (row.format(*each) + "#shared-mem 0" for each in ((64, time), (8192, math.inf)))
    name = "triton_poi_fused_add_3"
    lines = [f"Benchmark all input configs for {name}, get:", best, failed, f"Best config for {name}: {best}"]
    return [f"{LOGGER}{line}\n" for line in lines]
