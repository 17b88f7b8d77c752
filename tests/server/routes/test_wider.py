"""Which configs from outside a kernel's list are served, by the routes and in a bundle."""

import json

import pytest

from support.commands import output_of
from support.records import H100, new_run, result
from tunebase import Client
from tunebase._model.stages import NOTABLE_SPEEDUP

KEY = {"M": 512}
OWN = (16, 32)


class Swept:
    def __init__(self, api, kernel):
        self.api, self.kernel = api, kernel

    def sweep(self, finals, launch="a", host="gpu-01", screens=None, baseline=16, **members):
        timings = [("screen", *each) for each in (finals | (screens or {})).items()]
        timings += [("final", *each) for each in finals.items()]
        rows = [
            result(
                seq,
                self.kernel,
                block,
                **{"status" if type(outcome) is str else "latency_ms": outcome},
                kernel_hash="f",
                stage=stage,
                baseline="config" if block == baseline else None,
                **{"checked": True, "facts": {"launch": launch, "own": block in OWN}} | members,
            )
            for seq, (stage, block, outcome) in enumerate(timings)
        ]
        self.api.post(new_run(tuner="tunebase", host=host), rows)

    def ask(self, route, **more):
        asked = {"kernel": self.kernel, "kernel_hash": "f", "device": H100, "versions": {"triton": "3.6.0"}}
        answer = self.api.http.post(f"/v1/{route}", json=asked | more)
        assert answer.status_code == 200, answer.text
        return answer.json()["items"]

    def wider(self, **more):
        return {at: c["BLOCK"] for each in self.ask("wider", **more) for at, c in each["wider"].items()}

    def own(self):
        return [each["config"]["BLOCK"] for each in self.ask("winners", key=KEY)]

    def bundle(self):
        text = output_of("export", "--url", self.api.url, "--to", "bundle", "--kernel", self.kernel)
        return json.loads(text)["winners"]

    def rule(self, ruling, block):
        with Client(self.api.url) as client:
            client.rule(ruling, kernel=self.kernel, config={"BLOCK": block})


@pytest.fixture
def swept(api, kernel):
    return Swept(api, kernel)


def test_only_a_checked_config_that_won_a_final_against_the_baseline_is_wider(swept):
    swept.sweep({16: 2.0, 1: 1.0}, "unchecked", checked=None)
    swept.sweep({16: 2.0, 2: 2.0}, "no faster")
    swept.sweep({32: 2.0, 3: 1.0}, "no baseline")
    swept.sweep({16: 2.0}, "screened", screens={4: 1.0})
    swept.sweep({16: 2.0, 32: 1.0, 5: 1.5}, "slower than another of its own")
    swept.sweep({16: 2.0, 6: 1.0}, "from a spec file", facts={})
    assert swept.wider() == {}
    swept.sweep({16: 20.0, 64: 10.0, 128: 15.0}, "a")
    swept.sweep({16: 2.0, 64: 1.5, 128: 1.0}, "b")
    assert swept.wider() == {"a": 64, "b": 128}
    assert swept.wider(device="NVIDIA H200") == swept.wider(versions={}) == swept.wider(kernel_hash="g") == {}


def test_a_wider_config_must_gain_notably(swept):
    swept.sweep({16: NOTABLE_SPEEDUP - 0.001, 64: 1.0}, "just less")
    swept.sweep({16: NOTABLE_SPEEDUP + 0.001, 128: 1.0}, "just more")
    assert swept.wider() == {"just more": 128}
    (line,) = swept.bundle()
    assert line["wider"] == {"just more": {"BLOCK": 128}}


def test_hosts_bars_and_rulings_narrow_it_and_the_kernels_own_best_still_serves(swept):
    swept.sweep({16: 9.0, 32: 8.0, 64: 1.0, 128: 2.0, 256: 3.0, 512: 4.0})
    (line,) = swept.bundle()
    assert (line["config"], line["wider"], swept.own()) == ({"BLOCK": 32}, {"a": {"BLOCK": 64}}, [32])
    assert swept.wider(min_hosts=2) == {}
    swept.sweep({16: 9.0, 128: 2.0}, host="gpu-02")
    assert swept.wider(min_hosts=2) == {"a": 128}
    swept.rule("ban", 64)
    assert swept.wider() == {"a": 128}
    swept.sweep({16: 9.0}, "b", screens={128: "wrong_result"})
    assert swept.wider() == {"a": 256}
    swept.rule("pin", 512)
    assert (swept.wider(), swept.own()) == ({"a": 512}, [32])
    swept.rule("pin", 16)
    assert (swept.wider(), swept.own()) == ({}, [16])


@pytest.mark.parametrize("timing", [None, {"statistic": "min"}])
def test_a_sweeps_wrong_result_keeps_a_config_out_of_a_bundle(swept, timing):
    def blocks():
        return [each["config"]["BLOCK"] for each in swept.bundle() if "specialization" in each]

    rows = [result(n, swept.kernel, 16 << n, 1.0 + n, specialization={"T": 8}) for n in range(2)]
    swept.api.post(new_run(), rows)
    swept.api.post(
        new_run(device={"name": "NVIDIA H200"}), [result(0, swept.kernel, 16, status="wrong_result")]
    )
    assert blocks() == [16]
    for block, left in (16, [32]), (32, []):
        swept.api.post(new_run(timing=timing), [result(0, swept.kernel, block, status="wrong_result")])
        assert blocks() == left
