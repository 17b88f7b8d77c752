"""Each case runs on a short history, which is read from its results, and on one that has summaries."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.records import H100, new_run, result
from tunebase import Client, TunebaseError
from tunebase._model.identity import config_hash

KEY = {"M": 512}
HELION = {"versions": {"helion": "1.6.1"}}


def hashes(*blocks):
    return [config_hash({"BLOCK": block}) for block in blocks]


class Fleet:
    def __init__(self, api, client, kernel, is_long):
        self.api, self.client, self.kernel, self._is_long = api, client, kernel, is_long
        self._padded = set()

    def post(self, outcomes, run=None, **members):
        """`outcomes` has each block's latency or status."""
        run = new_run(**run or {})
        rows = [
            result(seq, self.kernel, block, **{"status" if type(it) is str else "latency_ms": it}, **members)
            for seq, (block, it) in enumerate(outcomes.items())
        ]
        if self._is_long and (problem := repr((run["device"], run["versions"], members))) not in self._padded:
            self._padded.add(problem)
            rows += [
                result(100 + n, self.kernel, 999, status="compile_error", **members) for n in range(5001)
            ]
        self.api.post(run, rows)
        return run

    def ask(self, **more):
        answer = self.api.http.post("/v1/winners", json={"kernel": self.kernel, "key": KEY} | more)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def blocks(self, **more):
        return [winner["config"]["BLOCK"] for winner in self.ask(**more)["items"]]

    def best(self, **more):
        return [winner["config"]["BLOCK"] for winner in self.client.best(kernel=self.kernel, **more)]

    def rule(self, ruling, block, **more):
        return self.client.rule(ruling, kernel=self.kernel, config={"BLOCK": block}, **more)


@pytest.fixture(params=["short", "long"])
def fleet(api, kernel, request):
    with Client(api.url) as client:
        yield Fleet(api, client, kernel, request.param == "long")


def test_only_the_exact_problem_answers(fleet):
    fleet.post({64: 2.0, 32: 1.0})
    fleet.post({16: 0.1}, key=KEY | {"N": 1})
    fleet.post({8: 0.1}, kernel_hash="b")
    fleet.post({128: 1.0}, {"device": {"name": "NVIDIA H200"}})
    (winner,) = fleet.client.winners(kernel=fleet.kernel, key={"M": 512.0}, device=H100.lower())
    assert (winner["config"], winner["latency_ms"], winner["versions"]) == (
        {"BLOCK": 32},
        1,
        {"triton": "3.6"},
    )
    assert fleet.blocks() == fleet.blocks(versions={"triton": "3.6.1"}) == [32, 128]
    assert fleet.blocks(key={}) == fleet.blocks(versions={}) == []


def test_bars_and_new_gpus_hold_at_once(fleet):
    fleet.post({block: float(block) for block in range(1, 6)})
    assert fleet.blocks() == [1]
    fleet.rule("ban", 1)
    for block, status in enumerate(("wrong_result", "crashed", "timeout"), 2):
        assert fleet.blocks() == fleet.blocks(candidates=hashes(1, 2, 3, 4, 5)) == [block]
        fleet.post({block: status})
    assert fleet.blocks() == [5]
    fleet.post({5: "crashed"})
    assert fleet.ask() == {
        "items": [],
        "why": "each config has failed or is barred",
        "barred": sorted(hashes(1, 2, 3, 4, 5)),
    }
    fleet.post({1: 1.0}, {"device": {"name": "NVIDIA B200"}})
    assert fleet.blocks(device="NVIDIA B200") == [1]


def test_candidates(fleet):
    outcomes = {1: 1.0, 2: 2.0, 3: 3.0, 4: "unfinished", 5: "compile_error", 6: "wrong_result", 7: 0.5}
    fleet.post(outcomes, {"algorithm": "exhaustive"})
    fleet.rule("ban", 7)
    asked = {"kernel": fleet.kernel, "key": KEY, "candidates": hashes(2, 3, 4, 5, 6, 7, 12345)}
    (winner,) = fleet.client.winners(**asked)
    assert (winner["config"], winner["algorithms"]) == ({"BLOCK": 2}, ["exhaustive"])
    assert (winner["untried"], winner["barred"]) == (hashes(4, 12345), hashes(6, 7))
    fleet.rule("pin", 3)
    assert (fleet.blocks(candidates=hashes(2, 3)), fleet.blocks(candidates=hashes(2))) == ([3], [2])
    miss = fleet.ask(candidates=hashes(5, 6))
    assert (miss["items"], miss["barred"]) == ([], hashes(6))
    assert miss["why"].startswith("none of the candidates has worked")


def test_a_lone_timing_does_not_displace_evidence(fleet):
    for host in "abc":
        fleet.post({1: 1.0, 2: 2.0}, {"host": host})
    fleet.post({3: 0.01})
    for min_hosts, blocks in ((1, [3]), (3, [1]), (4, [])):
        assert fleet.blocks(min_hosts=min_hosts) == fleet.best(min_hosts=min_hosts) == blocks
    assert fleet.blocks(min_hosts=3, candidates=hashes(2, 3)) == [2]
    (best,) = fleet.client.best(kernel=fleet.kernel, min_hosts=3)
    assert (best["config_hash"], best["latency_ms"], best["hosts"], best["ties"]) == (*hashes(1), 1.0, 3, [])
    assert fleet.ask(min_hosts=4)["why"] == "no config has been timed on 4 hosts"
    fleet.rule("pin", 3)
    assert fleet.blocks(min_hosts=4) == fleet.best(min_hosts=4) == [3]


def test_the_closest_specialisation_serves(fleet):
    fleet.post({1: 1.0}, specialization={"T": 1})
    assert fleet.blocks() == [1]
    assert fleet.ask(specialization={"T": 65536})["why"] == "T is 1 there, not 65536"
    fleet.post({2: 2.0}, specialization={"T": 1, "H": 8})
    assert fleet.blocks() == fleet.blocks(specialization={}) == []
    fleet.post({3: 3.0})
    fleet.post({4: "crashed"}, specialization={"T": 2})
    wanted = [None, {}, {"T": 1}, {"T": 1, "H": 8, "D": 4}, {"T": 1, "H": 4}, {"T": 4}, {"T": 2}]
    assert [fleet.blocks(specialization=each) for each in wanted] == [[3], [3], [1], [2], [1], [3], []]


def test_a_miss_says_what_differs(fleet):
    assert fleet.ask()["why"] == "the kernel has no results"
    fleet.post({1: 1.0})
    fleet.post({1: 1.0}, key={"M": 8})
    whys = {
        "its winners are for triton 3.6, not 3.7": {"versions": {"triton": "3.7"}},
        f"its winners are for {H100}, not NVIDIA B200": {"device": "NVIDIA B200"},
        "the closest key has M=512, not M=1024": {"key": {"M": 1024}},
        "the kernel has been edited": {"kernel_hash": "edited"},
    }
    assert [fleet.ask(**asked)["why"] for asked in whys.values()] == list(whys)


def test_helion_serves_only_after_a_finished_search(fleet):
    light, heavy = ({"specialization": {"helion": name}} for name in ("light", "heavy"))
    run = fleet.post({16: 1.1, 32: 1.0}, HELION, **light)
    assert fleet.ask(**light)["why"] == "no search of it has finished"
    assert (fleet.best(), fleet.best(servable=True)) == ([32], [])
    fleet.api.post(run | {"facts": {"selected": {"BLOCK": 16}}}, [])
    assert fleet.blocks(**light) == fleet.best(servable=True) == [32]
    fleet.post({64: 9.0}, HELION, **heavy)
    fleet.rule("pin", 64)
    assert (fleet.blocks(**heavy), fleet.best(servable=True)) == ([64], [32, 64])
    (released,) = fleet.ask()["items"]
    assert released["specializations"] == {"light": {"BLOCK": 32}, "heavy": {"BLOCK": 64}}


@pytest.mark.parametrize(
    ("events", "is_barred"),
    [
        (["timeout"], True),
        (["timeout", 1.0], False),
        (["crashed", 1.0, "crashed"], True),
        (["wrong_result", 1.0], True),
        (["wrong_result", "clear"], False),
        (["wrong_result", "pin"], False),
        (["clear", "wrong_result"], True),
        (["wrong_result", "clear", "wrong_result"], True),
    ],
)
def test_helions_specialisations_bar_what_winners_do(fleet, events, is_barred):
    run, light = HELION | {"facts": {"selected": {"BLOCK": 16}}}, {"specialization": {"helion": "light"}}
    fleet.post({16: 1.0, 64: 9.0}, run, **light)
    for event in events:
        if event in ("clear", "pin"):
            fleet.rule(event, 16)
        else:
            fleet.post({16: event}, run, **light)
    (winner,) = fleet.ask()["items"]
    assert winner["config"] == winner["specializations"]["light"] == {"BLOCK": 64 if is_barred else 16}


def test_a_ban_on_all_shapes(fleet):
    h200 = {"device": {"name": "NVIDIA H200"}}
    fleet.post({1: 1.0, 2: 2.0}, key={"M": 1})
    assert fleet.rule("ban", 1, all_shapes=True, device="H100 80GB HBM3", reason="hangs")["configs"] == 1
    assert (fleet.ask(device=H100)["barred"], "barred" in fleet.ask(device="NVIDIA H200")) == (
        hashes(1),
        False,
    )
    fleet.post({1: 1.0, 2: 2.0})
    fleet.post({1: 1.0, 2: 2.0}, h200)
    assert (fleet.blocks(), fleet.best(device=H100)) == ([2, 1], [2, 2])
    fleet.rule("clear", 1, key={"M": 1})
    assert fleet.best(device=H100) == [1, 2]
    listed = [(r["ruling"], r["all_shapes"], r["reason"]) for r in fleet.client.rulings(kernel=fleet.kernel)]
    assert listed == [("ban", True, "hangs"), ("clear", False, None)]
    cursor = fleet.api.http.get(f"/v1/rulings?kernel={fleet.kernel}&limit=1").json()["next"]
    assert [r["ruling"] for r in fleet.api.items("rulings", kernel=fleet.kernel, cursor=cursor)] == ["clear"]
    fleet.rule("clear", 1)
    fleet.post({1: 1.0, 2: 2.0}, key={"M": 2})
    assert fleet.best() == [1] * 4
    with pytest.raises(TunebaseError, match="takes no filter except"):
        fleet.rule("ban", 1, all_shapes=True, key=KEY)


def test_an_overridden_pin_says_so(fleet):
    def said():
        (pin,) = (each for each in fleet.client.rulings(kernel=fleet.kernel) if each["ruling"] == "pin")
        (best,) = fleet.client.best(kernel=fleet.kernel)
        return pin["overridden_by"], best["overridden_pin"], best["pinned"]

    fleet.post({1: 1.0, 2: 2.0})
    fleet.rule("pin", 2)
    fleet.post({2: "crashed"})
    assert said() == ("crashed", *hashes(2), False)
    fleet.post({2: 2.0})
    assert said() == (None, None, True)
    fleet.rule("ban", 2, all_shapes=True)
    assert said() == ("ban", *hashes(2), False)


def test_each_of_many_ranks_sees_what_it_has_just_posted(fleet):
    fleet.post({block: float(block) for block in range(1, 18)})

    def rank(block):
        fleet.post({block: "wrong_result"})
        return fleet.blocks() != [block] and fleet.blocks(candidates=hashes(block, 17)) == [17]

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(rank, range(1, 17)))
    assert fleet.blocks() == [17]


def test_a_looser_specialization_does_not_offer_what_a_closer_one_bars(fleet):
    fleet.post({1: 1.0})
    fleet.post({1: "wrong_result"}, specialization={"T": 1})
    answer = fleet.ask(specialization={"T": 1, "H": 8})
    assert (answer["items"], answer["barred"]) == ([], hashes(1))
    assert fleet.blocks(specialization={"T": 2}) == [1]


def test_a_ban_still_holds_once_more_of_the_specialization_is_known(fleet):
    fleet.post({1: 1.0, 2: 2.0}, specialization={"T": 1})
    fleet.rule("ban", 1)
    known, other = {"T": 1, "H": 8}, {"T": 2, "H": 8}
    for each in known, other:
        fleet.post({1: 1.0, 2: 2.0}, specialization=each)
    assert (fleet.blocks(specialization=known), fleet.blocks(specialization=other)) == ([2], [1])
    fleet.rule("clear", 1)
    assert fleet.blocks(specialization=known) == [1]


def test_a_sweeps_wrong_result_bars_a_config_for_the_jobs_that_know_their_specialization(fleet):
    fleet.post({1: 1.0, 2: 2.0}, specialization={"T": 1})
    fleet.post({1: "wrong_result", 2: 2.0, 3: "wrong_result", 4: "crashed"})
    (winner,) = fleet.ask(specialization={"T": 1}, candidates=hashes(1, 2, 3, 4))["items"]
    assert (winner["config"], winner["untried"]) == ({"BLOCK": 2}, hashes(4))
    assert sorted(winner["barred"]) == sorted(hashes(1, 3))
    assert fleet.ask(specialization={"T": 1})["why"] == "its winner gave a wrong result"
    fleet.rule("clear", 1)
    assert fleet.blocks(specialization={"T": 1}, candidates=hashes(1, 2)) == [1]
