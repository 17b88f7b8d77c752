"""NVML's readings and the warnings about a GPU. The driver's answers are faked, behind the real pynvml."""

import os
import subprocess
import sys
import time
from types import SimpleNamespace

import pynvml
import pytest

from tunebase._tuning.measure import sensors as _sensors
from tunebase._tuning.measure.sensors import GpuSensors
from tunebase.sweep.engine.protocols import KeyReport
from tunebase.sweep.engine.warnings import TimingWarnings
from tunebase.sweep.worker.messages import CandidateOutcome

UUID = "GPU-1234"
FLUSHED = {"cache": "flushed", "launch": "eager"}


@pytest.fixture
def gpu(monkeypatch):
    state = SimpleNamespace(pids=[], used=0, temperature=61, delay_s=0)

    def temperature(handle, sensor):
        time.sleep(state.delay_s)
        if state.temperature is None:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return state.temperature

    reasons = pynvml.nvmlClocksEventReasonSwPowerCap | pynvml.nvmlClocksEventReasonGpuIdle
    answers = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetHandleByUUID": lambda uuid: uuid,
        "nvmlDeviceGetClockInfo": lambda handle, clock: 1980 if clock == pynvml.NVML_CLOCK_SM else 2619,
        "nvmlDeviceGetTemperature": temperature,
        "nvmlDeviceGetCurrentClocksThrottleReasons": lambda handle: reasons,
        "nvmlDeviceGetComputeRunningProcesses": lambda handle: [
            SimpleNamespace(pid=pid) for pid in state.pids
        ],
        "nvmlDeviceGetMemoryInfo": lambda handle, version: SimpleNamespace(used=state.used),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    monkeypatch.setattr(_sensors, "visible_gpu_uuids", lambda: [UUID])
    return state


def warnings_of(warnings, method=FLUSHED, uuid=UUID, **conditions):
    """All that is said in a sweep of two keys."""
    facts = {"timing": method, "device": {"uuid": uuid}}
    warnings.check_devices(SimpleNamespace(run_facts=facts, gpus=[facts]))
    said = []
    report = KeyReport(None, screened={0: CandidateOutcome(0, "ok", conditions=conditions)})
    for _ in range(2):
        warnings.emit(SimpleNamespace(warn=said.append), report)
    return said


def test_a_reading_has_what_the_driver_answers(gpu):
    known = {"sm_clock_mhz": 1980, "memory_clock_mhz": 2619, "throttled": ["power cap"]}
    assert GpuSensors(UUID).read() == known | {"temperature_c": 61}
    gpu.temperature = None
    assert GpuSensors(UUID).read() == known


def test_without_nvml_there_is_no_reading(monkeypatch):
    assert GpuSensors(None).read() == {}
    monkeypatch.setitem(sys.modules, "pynvml", None)
    assert GpuSensors(UUID).read() == {}


def test_a_slow_driver_is_asked_seldom(gpu):
    sensors, gpu.delay_s = GpuSensors(UUID), 0.05
    sensors.read()
    gpu.temperature = 80
    time.sleep(0.15)
    assert sensors.read()["temperature_c"] == sensors.read(fresh=True)["temperature_c"] == 61


def test_a_prompt_driver_gives_a_final_its_own_reading(gpu, monkeypatch):
    monkeypatch.setattr(_sensors, "_PROMPT_S", 60)
    monkeypatch.setattr(_sensors, "_MIN_INTERVAL_S", 60)
    sensors = GpuSensors(UUID)
    sensors.read()
    gpu.temperature = 80
    assert sensors.read()["temperature_c"] == 61
    assert sensors.read(fresh=True)["temperature_c"] == 80


def test_only_processes_of_other_sessions_are_counted(gpu):
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, process_group=0) as spare,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as other,
    ):
        gpu.pids = [os.getpid(), spare.pid, 2**30]
        assert GpuSensors(UUID).read()["other_processes"] == 0
        gpu.pids.append(other.pid)
        assert GpuSensors(UUID).read()["other_processes"] == 1
        gpu.pids = [other.pid, 2**30]  # the host's numbers, as a container may be shown
        assert "other_processes" not in GpuSensors(UUID).read()


@pytest.mark.parametrize("state", [{"pids": [2**30]}, {"used": 2**30}])
def test_a_gpu_that_was_taken_before_the_sweep_gets_one_warning(gpu, state):
    vars(gpu).update(state)
    (warning,) = warnings_of(TimingWarnings(None), other_processes=1)
    assert f"another process is using {UUID}" in warning
    assert warnings_of(TimingWarnings(None), uuid="GPU-other") == []


def test_a_process_that_comes_later_gets_one_warning(gpu):
    assert warnings_of(TimingWarnings(None), other_processes=0) == []
    assert len(warnings_of(TimingWarnings(None), other_processes=2)) == 1


@pytest.mark.parametrize(("timing", "count"), [(None, 0), ("warm", 0), ("flushed", 1), ("graph", 1)])
def test_a_cpu_says_which_timing_applies(gpu, timing, count):
    said = warnings_of(TimingWarnings(timing), {"cache": "warm", "launch": "eager"}, uuid=None)
    assert ["wall clock" in warning for warning in said] == [True] * count
