"""A file keeps the run ids and seqs that 239110c gave it, or importing it again would store it twice."""

import json

from support import inductor_logs
from support.helion_logs import OLD_HEADER, HelionLogs
from support.importing import import_into
from tunebase import Client

HEADER = "kernel,device,key.M,config.BLOCK,status,latency_ms\n"
T4_RESULT = {"configuration": {"b": 1}, "times": {"runtimes": [1.0, 3.0]}, "invalidity": "correct"}
TRITON_TIMINGS = [[{"kwargs": {"B": 1}}, [float("inf")] * 3], [{"kwargs": {"B": 2}}, [0.5, 0.4, 0.6]]]
FILES = {
    "table.csv": f"{HEADER}mm,H100,512,16,timeout,\nmm,H100\nmm,H100,512,32,ok,0.0125\n",
    "windows.csv": f"{HEADER.replace(',', ';')}modèle;H100;1.024;32;ok;0,0125\n".encode("cp1252"),
    "utf16.tsv": f"{HEADER}modèle,H100,64,32,ok,1.250\n".replace(",", "\t").encode("utf-16"),
    "table.jsonl": {"kernel": "mm", "key": {"M": 2**70}, "config": {"B": 1.0}, "latency_ms": 1e-2},
    "helion.csv": f"{OLD_HEADER}\n0.10,1,0,started,,0.20,Config(a=1)\n1.50,2,0,ok,0.25,0.20,Config(a=1)\n",
    "mm.autotune.json": {"key": [512, "torch.float16"], "configs_timings": TRITON_TIMINGS},
    "kernel_tuner.json": '{"tune_params_keys": ["b"], "cache": {"1": {"b": 1, "time": 2.0},\n',
    "t4.json": {"metadata": {"timeunit": "us"}, "results": [T4_RESULT]},
    "dejavu.json": {"total_bench_time_s": 1, "keys": ["N"], "cache": {"(64,)": "B: 32, num_warps: 4"}},
    "E=8,N=64,device_name=NVIDIA_H200.json": {"16": {"BLOCK_SIZE_M": 32}, "2": {"BLOCK_SIZE_M": 16}},
    "inductor.csv": 'kernel_name,triton_config,latency_ms\ntriton_poi_0,"XBLOCK: 64, num_warps: 4",0.01\n',
    "inductor.jsonl": inductor_logs.json_lines(m=64),
    "mm.json": [inductor_logs.mm_entry(m=128)],
    "console.log": "".join(inductor_logs.table(m=256)),
}
RELEASED = {
    "table.csv": ("a42fb07c-e0be-5e23-b2f4-e94c1d7bcc77", [0, 2]),
    "windows.csv": ("9bc3a877-0178-5de1-beb8-b1c67612f08d", [0]),
    "utf16.tsv": ("3fe85fcb-d535-5e2d-9af1-241d2da5adc6", [0]),
    "table.jsonl": ("12a4fcd2-5b26-5d36-aa6a-d2609d73921a", [0]),
    "helion.csv": ("b3f8c21a-780f-52bb-ab24-b64ce136b41d", [1]),
    "mm.autotune.json": ("decc54ae-8923-50ee-b82d-5771bd3253c7", [0, 1]),
    "kernel_tuner.json": ("e44cec18-e36e-54fd-80e6-2746ea1a0765", [0]),
    "t4.json": ("4def34f4-c68b-5671-b1d2-a98f35998327", [0]),
    "dejavu.json": ("e70d4362-65c7-5cce-9ebf-f047073c0fca", [0]),
    "E=8,N=64,device_name=NVIDIA_H200.json": ("fe5eabd3-254a-5752-8240-8018d5a402e3", [2, 16]),
    "inductor.csv": ("6ce389a9-7229-5c9c-8445-2a1867e9747d", [0]),
    "inductor.jsonl": ("b1bbee3e-b64e-5c7d-8521-9a59bb9c31c2", [0, 1, 2]),
    "mm.json": ("8b7842e3-10af-58f1-b6a5-454cec325df4", [0, 1, 2]),
    "console.log": ("0cb0a0d0-e6be-5bdf-bb2d-0976dc66cef0", [0, 1, 2]),
    "helion": ("bc15614f-5251-521a-9b3e-e4ba2384dff3", [1, 1000000000]),
}


def write_files(folder):
    for name, content in FILES.items():
        text = content if isinstance(content, str | bytes) else json.dumps(content) + "\n"
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    logs = HelionLogs(folder / "helion")
    logs.trial(16, 0.5)
    logs.end(16)
    return [*FILES, "helion"]


def test_files_keep_their_released_run_ids_and_seqs(server, tmp_path):
    found = {}
    with Client(server.url) as client:
        for name in write_files(tmp_path):
            import_into(server, tmp_path / name, model=name)
            (run,) = client.runs(model=name)
            found[name] = run["run_id"], [result["seq"] for result in client.results(run=run["run_id"])]
    assert found == RELEASED
