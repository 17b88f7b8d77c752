import pytest

from support.records import H100, new_kernel, new_run, result
from tunebase import Client

KEY = {"M": 512}


@pytest.fixture
def client(shared_server):
    with Client(shared_server.url) as opened:
        yield opened


def test_only_the_exact_problem_answers_and_at_once(client):
    kernel = new_kernel()
    client.post(new_run(), [result(0, kernel, 64, 2.0), result(1, kernel, 32, 1.0)])
    client.post(new_run(), [result(0, kernel, 16, key=KEY | {"N": 1}), result(1, kernel, 8, kernel_hash="b")])
    client.post(new_run(device={"name": "NVIDIA H200"}), [result(0, kernel, 128)])
    (winner,) = client.winners(kernel=kernel, key={"M": 512.0}, device=H100.lower())
    assert (winner["config"], winner["latency_ms"], winner["versions"]) == (
        {"BLOCK": 32},
        1,
        {"triton": "3.6"},
    )
    assert len(client.winners(kernel=kernel, key=KEY)) == 2
    assert client.winners(kernel=kernel, key={}) == []
    client.rule("ban", kernel=kernel, config={"BLOCK": 32})
    assert client.winners(kernel=kernel, key=KEY, device=H100)[0]["config"] == {"BLOCK": 64}


def test_each_helion_specialisation_gets_its_own_config(client):
    kernel = new_kernel()

    def search(specialization, selected, *results):
        facts = {"specialization": specialization, "selected": {"BLOCK": selected}}
        client.post(new_run(versions={"helion": "1.6.1"}, facts=facts), results)

    def handed():
        (winner,) = client.winners(kernel=kernel, key=KEY)
        return {name: config["BLOCK"] for name, config in winner.get("specializations", {}).items()}

    search("light", 16, result(0, kernel, 16, 1.1), result(1, kernel, 32, 1.0))
    assert handed() == {"light": 32}
    search("heavy", 64, result(0, kernel, 64, 9.0))
    assert handed() == {"light": 16, "heavy": 64}
    client.rule("ban", kernel=kernel, config={"BLOCK": 16})
    assert handed() == {"heavy": 64}
    search("heavy", 128, result(0, kernel, 128, 9.5), result(1, kernel, 64, status="wrong_result"))
    assert handed() == {"heavy": 128}


@pytest.mark.parametrize(
    ("events", "is_barred"),
    [
        (["timeout"], True),
        (["timeout", "ok"], False),
        (["crashed", "ok", "crashed"], True),
        (["wrong_result", "ok"], True),
        (["wrong_result", "clear"], False),
        (["wrong_result", "pin"], False),
        (["clear", "wrong_result"], True),
    ],
)
def test_specialisations_bar_the_same_configs_as_winners_do(client, events, is_barred):
    kernel = new_kernel()

    def search(specialization, block, **outcome):
        facts = {"specialization": specialization, "selected": {"BLOCK": block}}
        client.post(new_run(versions={"helion": "1.6.1"}, facts=facts), [result(0, kernel, block, **outcome)])

    search("light", 16, latency_ms=1.0)
    search("heavy", 64, latency_ms=9.0)
    for event in events:
        if event in ("clear", "pin"):
            client.rule(event, kernel=kernel, config={"BLOCK": 16})
        else:
            search("light", 16, **({"latency_ms": 1.0} if event == "ok" else {"status": event}))
    (winner,) = client.winners(kernel=kernel, key=KEY)
    assert winner["config"] == {"BLOCK": 64 if is_barred else 16}
    assert ("light" not in winner.get("specializations", {})) == is_barred
