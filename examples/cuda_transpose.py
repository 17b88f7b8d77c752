"""A transpose in CUDA C++, built by nvcc for each config and tuned against torch's own.

tunebase sweep example:cuda_transpose
"""

import ctypes
import functools
import re
import shutil
import subprocess
from pathlib import Path

import torch

import tunebase

SOURCE = Path(__file__).with_name("cuda_transpose.cu")
FLAGS = ["-O3", "-shared", "-Xcompiler", "-fPIC"]


def nvcc():
    if found := shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc"):
        return found
    raise tunebase.TunebaseError("this example needs nvcc: install the CUDA toolkit, and put nvcc on PATH")


def versions():
    banner = subprocess.check_output([nvcc(), "--version"], text=True)
    return {"nvcc": re.search(r"V(\d+\.\d+\.\d+)", banner)[1]}


def build(config, target, folder):
    library = folder / "transpose.so"
    defines = [f"-D{name}={value}" for name, value in config.items()]
    subprocess.run([nvcc(), *FLAGS, f"-arch=sm_{target.arch}", *defines, SOURCE, "-o", library], check=True)
    return library


@functools.cache
def launcher(library):
    launch = ctypes.CDLL(library).launch
    launch.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int, ctypes.c_int, ctypes.c_void_p]
    launch.restype = ctypes.c_char_p
    return launch


def transpose(config, library, x):
    height, width = x.shape
    out = x.new_empty(width, height)
    stream = torch.cuda.current_stream().cuda_stream  # the one that a sweep times
    if error := launcher(library)(x.data_ptr(), out.data_ptr(), height, width, stream):
        raise RuntimeError(f"the launch failed: {error.decode()}")
    return out


def make_inputs(key, device):
    return (torch.randn(key["M"], key["N"], device=device),)


def torch_transpose(x):
    return x.T.contiguous()


sweep = tunebase.Sweep(
    name="cuda_transpose",
    keys=[{"M": 1000, "N": 3000}, {"M": 8192, "N": 8192}],
    space={"TILE": [32, 64], "ROWS": [4, 8, 16], "PAD": [0, 1]},
    sources=[SOURCE],
    versions=versions,
    build=build,
    inputs=make_inputs,
    run=transpose,
    reference=torch_transpose,
    tolerance=0,
    rules={"this example needs an NVIDIA GPU": lambda config, key, target: target.backend == "cuda"},
    baseline=torch_transpose,
)
