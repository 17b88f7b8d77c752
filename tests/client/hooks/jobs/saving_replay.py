"""Replays the launches of saving_triton.py with their own config and another, and reports the outputs."""

import json
import sys

from tunebase._tuning.launches.folder import read_folder

device, folder = sys.argv[1:]
launches = read_folder(folder)
assert "torch" not in sys.modules

from tunebase._tuning.launches.replay import Replay  # noqa: E402

OTHERS = {
    "in_place": {"BLOCK": 64},
    "gather": {"BLOCK": 8},
    "described": {"ROWS": 16},
    "plain_double": {"FACTOR": 3},
}
report = {}
for saved in launches:
    replay, runs = Replay(saved), []
    for config in saved.choice, saved.choice | OTHERS[saved.kernel]:
        runs.append(replay.run(config, *replay.inputs(device)))
    report[saved.kernel] = {
        "outputs": [[each.flatten().tolist() for each in outputs] for outputs in runs],
        "layouts": [[each.stride(), each.data_ptr() % 16] for each in runs[0]],
    }
print(json.dumps(report))
