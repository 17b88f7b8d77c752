"""What Triton's hook reports of its searches. Inductor's and Helion's tests check their own."""

import uuid

import tunebase


def test_each_search_says_what_became_of_it(tiny, fleet):
    n, model = uuid.uuid4().int % 2**30, uuid.uuid4().hex
    with tunebase.capture(fleet.url, model=model):
        tiny.tune(n)
    with tunebase.capture(fleet.url, model=model, reuse=True):
        tiny.tune(n), tiny.tune(n), tiny.tune(n + 1)
    with tunebase.capture(fleet.url, model=model, reuse=True, budget=1):
        tiny.tune(n + 2)
    predicted, missed, reused, tuned = found = fleet.items("searches", model=model)
    assert [(each["outcome"], each["key"]["n"] - n, each["configs"]) for each in found] == [
        ("predicted", 2, 1),
        ("missed", 1, 3),
        ("reused", 0, 0),
        ("tuned", 0, 3),
    ]
    assert tuned["reason"] == "reuse is off"
    assert missed["reason"].startswith("has no winner: the closest key has n=")
    assert (reused["config"]["BLOCK"], reused["latency_ms"], missed["config"]) == (32, 1.0, None)
    assert all(each["spent_s"] > 0 for each in found)
    assert reused["saved_s"] == max(0, tuned["spent_s"] - reused["spent_s"])
    assert (tuned["saved_s"], missed["saved_s"], predicted["saved_s"] >= 0) == (0, 0, True)
    (run,) = fleet.items("runs", group=reused["group"])
    facts = ("group", "model", "host", "tuner", "device")
    assert [missed[name] for name in facts] == [run[name] for name in facts]
