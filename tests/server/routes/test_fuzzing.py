"""No request gets a 500. Seeded, so that a failure can be repeated."""

import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.effort import FUZZ_EFFORT
from support.records import new_run, result
from support.server import Server
from tunebase._model.identity import canonical_config
from tunebase._model.records import Result, Run
from tunebase._model.storable import storable
from tunebase_server.http.batches import depth_exceeds
from tunebase_server.http.outline import Outline

quick = settings(
    max_examples=40 * FUZZ_EFFORT,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)

texts = st.text(st.characters(exclude_categories=()) | st.sampled_from('\0\ud800"\\[]{}%'), max_size=8)
scalars = st.none() | st.booleans() | st.integers() | st.integers(min_value=2**63) | st.floats() | texts
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(texts, values, max_size=3)


def post(api, run, results):
    return api.http.post("/v1/results", content=json.dumps({"run": run, "results": results}))


@quick
@given(key=objects, config=objects, facts=objects, name=texts.filter(bool))
def test_any_json_object_is_stored_and_comes_back(api, key, config, facts, name):
    run = new_run(host=name, tags=facts, device={"name": name}, versions={"triton": name})
    sent = result(0, name, key=key, config=config, facts=facts, error=name)
    assert post(api, run, [sent]).json() == {"accepted": 1, "duplicates": 0, "conflicts": []}
    assert post(api, run | {"model": "m"}, [sent]).json() == {"accepted": 0, "duplicates": 1, "conflicts": []}
    (item,) = api.items("results", run=run["id"])
    assert canonical_config(item["config"]) == canonical_config(storable(json.loads(json.dumps(config))))
    assert api.items("best", kernel=item["kernel"])
    api.http.delete(f"/v1/runs/{run['id']}").raise_for_status()


@quick
@given(
    of_run=st.dictionaries(st.sampled_from(Run.__struct_fields__), values, max_size=2),
    of_result=st.dictionaries(st.sampled_from(Result.__struct_fields__), values, max_size=2),
)
def test_any_value_in_any_member_is_stored_or_named(api, of_run, of_result):
    answer = post(api, new_run(id=str(uuid.uuid4())) | of_run, [result(0, "fuzzed") | of_result])
    assert answer.status_code in (200, 422)
    assert answer.status_code == 200 or all(error["member"] for error in answer.json()["errors"])


@quick
@given(value=values, levels=st.integers(0, 4))
def test_nesting_is_measured_right_without_parsing(value, levels):
    assert Outline(json.dumps(value).encode()).nests_deeper(levels) == depth_exceeds(value, levels)


def test_schemathesis(any_db, tmp_path):
    seed = 2 if any_db.startswith("postgres") else 1  # The two runs then try different requests.
    with Server(any_db) as server:
        server.post(new_run(), [result(0), result(1, status="crashed")])
        checks = (
            "not_a_server_error,response_schema_conformance,content_type_conformance,status_code_conformance"
        )
        command = [
            sys.executable,
            "-m",
            "schemathesis.cli",
            "run",
            f"{server.url}/openapi.json",
            "--checks",
            checks,
        ]
        options = ["--seed", str(seed), "--max-examples", str(8 * FUZZ_EFFORT)]
        options += ["--phases", "examples,fuzzing", "--mode", "all"]
        options += ["--generation-database", "none"]
        # Hypothesis keeps its tables of Unicode here, which take seconds to make.
        env = os.environ | {"HYPOTHESIS_STORAGE_DIRECTORY": str(Path(".hypothesis").absolute())}
        done = subprocess.run([*command, *options], cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert '"error"' not in server.log()
