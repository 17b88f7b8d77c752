"""Writes the files of made-up Helion searches, in the forms that Helion 1.6 does."""

import csv
import json
from datetime import UTC, datetime

from tunebase._tuners import helion

NEW_HEADER = "run_id,timestamp_s,config_id,generation,status,perf_ms,compile_time_s,config"
OLD_HEADER = "timestamp_s,config_index,generation,status,perf_ms,compile_time_s,config"
SOURCE = "@helion.kernel()\ndef add(x, y):\n    return x + y\n"
EPOCH = 1_800_000_000


def config(block):
    return {"block_sizes": [block], "num_warps": 4, "reduction_loops": [None]}


class HelionLogs:
    """Each call appends, as a running search does."""

    def __init__(self, folder, run_id="a" * 64):
        folder.mkdir(exist_ok=True)
        self.csv, self.meta, self.trace = (
            folder / f"run.{end}" for end in ("csv", "meta.jsonl", "trace.jsonl")
        )
        self.report = folder / "space.add.0123.json"
        self.csv.write_text(NEW_HEADER + "\n")
        self._searches = 0
        self.begin(run_id)

    def begin(self, run_id="a" * 64):
        self._run_id, self._clock, self._configs = run_id, 0.0, {}
        self._searches += 1
        self._event("run_start")
        self._event("stage_start")

    def start(self, block):
        self.row(block, "started")

    def trial(self, block, perf_ms, status="ok"):
        self.start(block)
        self.row(block, status, perf_ms)

    def row(self, block, status, perf_ms=None):
        self._clock += 0.5
        values = config(block)
        self._configs[helion.config_id(values)] = values
        cells = [self._run_id, f"{self._clock:.2f}", helion.config_id(values), 0, status]
        cells += ["" if perf_ms is None else f"{perf_ms:.6f}", "0.08", helion.config_text(values)]
        with self.csv.open("a", newline="") as file:
            csv.writer(file).writerow(cells)
        event = "trial_start" if status == "started" else "trial"
        self.traced(event, block, status=status, perf_ms=perf_ms, compile_time_s=0.0764, generation=0)

    def traced(self, event, block, **members):
        self._event(event, config=config(block), config_id=helion.config_id(config(block)), **members)

    def end(self, winner, size=4096):
        self.traced("selected", winner)
        self._event("run_end", status="ok")
        meta = {"run_id": self._run_id, "kernel_name": "add", "kernel_source": SOURCE}
        meta |= {"input_shapes": f"[({size},)]", "dtypes": "['torch.float16']", "hardware": "NVIDIA H100"}
        _append(self.meta, meta | {"configs": self._configs})
        report = {
            "kernel_name": "add",
            "specialization_key": f"((torch.float16, torch.Size([{size}]), (1,)), 'cuda')",
            "hardware": "NVIDIA H100",
            "total_search_space_size": "96",
            "search_algorithm": "PatternSearch",
            "configs_tested": len(self._configs),
            "dimensions": [{"name": "num_warps", "cardinality": 2, "possible_values": [4, 8]}],
        }
        self.report.write_text(json.dumps(report, indent=2))

    def _event(self, event, **members):
        line = {"schema_version": 1, "run_id": f"{self._searches:032x}", "event": event}
        line |= {"algorithm": "PatternSearch", "elapsed_s": self._clock + 3.21}
        line["timestamp"] = datetime.fromtimestamp(EPOCH + self._clock, UTC).isoformat()
        _append(self.trace, line | members)


def _append(path, line):
    with path.open("a") as file:
        file.write(json.dumps(line) + "\n")
