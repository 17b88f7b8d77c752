"""The manifests, images and job scripts agree with each other and with the server. None runs on a cluster."""

import re
import subprocess
from pathlib import Path

import yaml

from support.manual import reference_blocks
from support.records import new_run, result
from support.server import Server

ROOT = Path(__file__).parents[2]
MANIFESTS = ROOT / "deploy" / "kubernetes"


def manifest(name):
    return yaml.safe_load((MANIFESTS / f"{name}.yaml").read_text())


def block(page, language, containing):
    (found,) = (each for each in reference_blocks(page, language) if containing in each)
    return found


def stage(name):
    (found,) = re.findall(
        rf"^FROM [^\n]+ AS {name}\n(.*?)(?=^FROM|\Z)", (ROOT / "Dockerfile").read_text(), re.S | re.M
    )
    return found


def test_the_documented_job_reaches_the_servers_port():
    pod, service = manifest("deployment")["spec"]["template"], manifest("service")
    (container,), (port,) = pod["spec"]["containers"], service["spec"]["ports"]
    (sweep,) = yaml.safe_load(block("fleet.md", "yaml", "kind: Job"))["spec"]["template"]["spec"][
        "containers"
    ]
    assert {"name": "TUNEBASE_URL", "value": f"http://{service['metadata']['name']}:{port['port']}"} in sweep[
        "env"
    ]
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    listening = {each["name"]: each["containerPort"] for each in container["ports"]}[port["targetPort"]]
    assert f"TUNEBASE_HOST=0.0.0.0 TUNEBASE_PORT={listening}\n" in stage("server")
    assert f"USER {pod['spec']['securityContext']['runAsUser']}\n" in stage("server")


def test_the_kustomization_has_every_manifest_and_the_image():
    kustomization = manifest("kustomization")
    assert {*kustomization["resources"], "kustomization.yaml"} == {path.name for path in MANIFESTS.iterdir()}
    (container,) = manifest("deployment")["spec"]["template"]["spec"]["containers"]
    assert [image["name"] for image in kustomization["images"]] == [container["image"]]


def test_a_server_with_the_pods_variables_is_ready_and_wants_its_token(tmp_path, monkeypatch):
    (container,) = manifest("deployment")["spec"]["template"]["spec"]["containers"]
    secret = {"db": str(tmp_path / "results.db"), "admin-token": "a token for this test"}
    making = block("deployment.md", "bash", "kubectl apply")
    for variable in container["env"]:
        source = variable["valueFrom"]["secretKeyRef"]
        assert f"generic {source['name']} " in making
        assert f"--from-literal={source['key']}=" in making
        monkeypatch.setenv(variable["name"], secret[source["key"]])
    with Server(secret["db"]) as server:
        assert server.http.get(container["readinessProbe"]["httpGet"]["path"]).status_code == 200
        assert server.http.get("/v1/runs").status_code == 401
        server.http.headers["Authorization"] = f"Bearer {secret['admin-token']}"
        assert server.post(new_run(), [result(0)])["accepted"] == 1


def test_the_server_image_can_dump_the_compose_files_postgres():
    image = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["postgres"]["image"]
    client = re.search(r"apt-get install .* postgresql-client-(\d+)", stage("server"))
    assert int(client[1]) >= int(re.match(r"postgres:(\d+)", image)[1])


def test_the_worker_image_looks_where_gke_mounts_the_driver():
    assert "LD_LIBRARY_PATH=/usr/local/nvidia/lib64" in stage("worker")


def test_both_slurm_jobs_have_the_url_and_the_token(tmp_path):
    (tmp_path / ".tunebase-token").write_text("secret\n")
    (tmp_path / "sweep.sbatch").write_text(block("fleet.md", "text", "#SBATCH"))
    # There is no Slurm here. This sbatch runs the script at once, and this tunebase notes how it was called.
    programs = {
        "sbatch": 'while [[ $1 = --* ]]; do shift; done; bash "$@"; echo 1',
        "tunebase": 'echo "$TUNEBASE_URL $TUNEBASE_TOKEN $*" >> calls',
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    env = {"HOME": str(tmp_path), "PATH": f"{tmp_path}:/usr/bin:/bin"}
    subprocess.run(["bash", "-ec", block("fleet.md", "bash", "sbatch")], cwd=tmp_path, env=env, check=True)
    assert (tmp_path / "calls").read_text().splitlines() == [
        f"https://tunebase.example.com secret sweep matmul.py {flags}"
        for flags in ("--shard auto", "--confirm")
    ]
