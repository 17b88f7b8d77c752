"""Makes Inductor generate, compile and tune real Triton kernels for an H100 that is not there.

Tensors stay on the CPU and nothing is launched. A kernel's "time" follows from its grid and warps.
"""

import math
from types import SimpleNamespace

import torch
import triton
from torch._dynamo import device_interface
from torch._inductor import config
from torch._inductor.runtime import benchmarking, hints, triton_helpers
from triton.backends.compiler import GPUTarget

from tunebase.hooks.core import environment

NAME = "NVIDIA H100 80GB HBM3"
REGISTERS = 40

# Kernels of this many warps spill, so that Inductor skips them.
SPILLING_WARPS = 32
SPILLS = 99

launches = []


class Driver:
    utils = SimpleNamespace(
        get_device_properties=lambda device: {"max_shared_mem": 232_448},
        unload_module=lambda module: None,
    )

    def __init__(self):
        self.utils.load_binary = lambda *_: (1, 1, REGISTERS, SPILLS * (self.warps == SPILLING_WARPS), 1024)

    def launcher_cls(self, source, metadata):
        self.warps = metadata.num_warps
        return lambda blocks, *_: launches.append((blocks, metadata.num_warps))

    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


class Interface(device_interface.CpuInterface):
    is_available = staticmethod(lambda: False)
    current_device = staticmethod(lambda: 0)
    exchange_device = maybe_exchange_device = staticmethod(lambda device: 0)


def benchmark_gpu(self, call, **options):
    call()
    blocks, warps = launches.pop()
    return 0.01 + 0.001 * abs(math.log2(blocks / 64)) + 0.002 / warps


def install():
    properties = hints.DeviceProperties("cuda", 0, 132, 90, 9, 65536, 2048, 1024, 32)
    hints.DeviceProperties.create = classmethod(lambda cls, device: properties)
    triton.runtime.driver.set_active(Driver())
    triton_helpers.set_driver_to_gpu = triton_helpers.set_driver_to_cpu = lambda: None
    device_interface.init_device_reg()
    device_interface.register_interface_for_device("cuda", Interface)
    benchmarking.InductorBenchmarker.benchmark_gpu = benchmark_gpu
    benchmarking.benchmarker.__class__ = benchmarking.InductorBenchmarker
    environment._accelerator = lambda kind, index: {"name": NAME}
    torch.cuda.max_memory_allocated = torch.cuda.memory_allocated = lambda: 0
    torch.utils._triton.has_triton = lambda **_: True
    config.cpu_backend = "triton"
    config.use_static_triton_launcher = False


def shared_limit(size):
    triton.compiler.compiler.max_shared_mem = lambda device: size
