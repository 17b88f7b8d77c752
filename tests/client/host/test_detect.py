"""Detection. Without a GPU, a script stands in for nvidia-smi."""

import os
import sys

import pytest

from support.client_side import run_job
from tunebase._host import detect

H100, A100 = "NVIDIA H100 80GB HBM3", "NVIDIA A100-SXM4-40GB"
TWINS = [f"{H100}, GPU-aa11, 9.0, 580.65, Disabled", f"{H100}, GPU-bb22, 9.0, 580.65, [N/A]"]
MIXED = [f"{A100}, GPU-cc33, 8.0, 580.65, Disabled", TWINS[0]]


@pytest.fixture
def install_gpus(tmp_path, monkeypatch):
    def install(listing):
        program = tmp_path / "nvidia-smi"
        program.write_text("#!/bin/sh\n" + "".join(f"echo '{line}'\n" for line in listing))
        program.chmod(0o755)

    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setitem(sys.modules, "pynvml", None)
    monkeypatch.setattr(detect, "device_in_use", lambda: None)
    for name in "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER":
        monkeypatch.delenv(name, raising=False)
    detect._nvidia_gpus.cache_clear()
    yield install
    detect._nvidia_gpus.cache_clear()


@pytest.mark.parametrize(
    ("listing", "variables", "expected"),
    [
        (TWINS[:1], {}, (H100, "GPU-aa11", "sm_90")),
        (TWINS, {}, (H100, None, "sm_90")),
        (TWINS, {"CUDA_VISIBLE_DEVICES": "1"}, (H100, "GPU-bb22", "sm_90")),
        (TWINS, {"CUDA_VISIBLE_DEVICES": "1,7,0"}, (H100, "GPU-bb22", "sm_90")),
        (TWINS, {"CUDA_VISIBLE_DEVICES": ""}, None),
        (TWINS, {"CUDA_VISIBLE_DEVICES": "-1"}, None),
        (TWINS, {"CUDA_VISIBLE_DEVICES": "MIG-dd44"}, None),
        (MIXED, {}, None),
        (MIXED, {"CUDA_VISIBLE_DEVICES": "0"}, None),
        (
            MIXED,
            {"CUDA_VISIBLE_DEVICES": "0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"},
            (A100, "GPU-cc33", "sm_80"),
        ),
        (MIXED, {"CUDA_VISIBLE_DEVICES": "GPU-aa"}, (H100, "GPU-aa11", "sm_90")),
        ([f"{A100}, GPU-cc33, 8.0, 580.65, Enabled"], {}, None),
        (["No devices were found"], {}, None),
    ],
)
def test_only_what_is_certain_is_reported(install_gpus, monkeypatch, listing, variables, expected):
    install_gpus(listing)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    device = detect.detect_device()
    assert (device and (device.name, device.uuid, device.arch)) == expected


def test_versions_are_the_same_before_and_after_torch_is_imported():
    job = run_job("""
        from tunebase._host.detect import detect_device, detect_versions

        before = detect_versions(), detect_device()
        assert "torch" not in sys.modules
        import torch, triton
        assert (detect_versions(), detect_device()) == before
        versions = before[0]
        assert (versions["torch"], versions["triton"]) == (torch.__version__, triton.__version__)
        assert versions.get("cuda") == torch.version.cuda
        print(torch.cuda.is_initialized())
    """)
    assert job.stdout == "False\n"


def test_a_rocm_build_is_read_from_its_files(tmp_path, monkeypatch):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch" / "__init__.py").write_text("raise SystemExit('imported')")
    (tmp_path / "torch" / "version.py").write_text(
        "__version__ = '2.11.0+rocm7.1'\ncuda: Optional[str] = None\nhip: Optional[str] = '7.1.25424'\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    versions = detect.detect_versions()
    assert (versions["torch"], versions["rocm"], "cuda" in versions) == ("2.11.0+rocm7.1", "7.1.25424", False)


@pytest.mark.gpu
def test_nvml_nvidia_smi_and_torch_agree(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    job = run_job("""
        from tunebase._host import detect

        before = detect.detect_device()
        assert "torch" not in sys.modules
        assert detect._ask_nvml() == detect._ask_nvidia_smi()
        import torch
        torch.zeros(1, device="cuda")
        assert detect.device_in_use() == before, (before, detect.device_in_use())
        print(before.uuid)
    """)
    assert job.stdout.startswith("GPU-")
