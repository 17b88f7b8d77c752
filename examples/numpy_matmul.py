"""A tiled matrix product in NumPy. It has enough configs to compare searches, and times quickly on a CPU.

CUDA_VISIBLE_DEVICES="" tunebase sweep example:numpy_matmul
"""

import itertools

import numpy as np

import tunebase


def matmul(config, a, b):
    out = np.zeros((a.shape[0], b.shape[1]), a.dtype)
    blocks = (config["BLOCK_M"], config["BLOCK_N"], config["BLOCK_K"])
    tiles = [
        [slice(start, start + block) for start in range(0, size, block)]
        for size, block in zip((*out.shape, a.shape[1]), blocks, strict=True)
    ]
    for rows, columns, depth in itertools.product(*tiles):
        out[rows, columns] += a[rows, depth] @ b[depth, columns]
    return out


def make_inputs(key, device):
    # NumPy multiplies integers itself, so no threads of a BLAS library disturb the timings.
    shapes = (key["M"], key["K"]), (key["K"], key["N"])
    return tuple(np.random.randint(-8, 8, shape, dtype=np.int32) for shape in shapes)


BLOCKS = [8, 16, 24, 32, 64, 128]

sweep = tunebase.Sweep(
    name="numpy_matmul",
    keys=[{"M": 128, "N": 128, "K": 128}],
    space={"BLOCK_M": BLOCKS, "BLOCK_N": BLOCKS, "BLOCK_K": BLOCKS},
    inputs=make_inputs,
    run=matmul,
    reference=np.matmul,
)
