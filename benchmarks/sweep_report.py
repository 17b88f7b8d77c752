"""Prints the figures that sweep_speed.py left in a folder, however far it got.

python benchmarks/sweep_report.py FOLDER
"""

import json
import statistics
import sys
from pathlib import Path

FILES = ("sweep.json", "fill.jsonl", "stock.jsonl", "retimed.jsonl")
FIRST_SHAPE_SPEEDUP = 6
FURTHER_SHAPE_SPEEDUP = 25
PICK_SLOWDOWN = 1.01


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def report(folder):
    """Returns whether every target that was measured is met."""
    (sweep,), filled, stock, retimed = (read_lines(folder / name) for name in FILES)
    print(f"{sweep['device']}, {sweep['cores']} cores; {sweep['statuses']}")
    if filled:
        print("Stock's cache had {reused} binaries from the sweep and {compiled} more.".format_map(filled[0]))
    if stock:
        print(f"Binaries that stock compiled, by shape: {[each['compiled'] for each in stock]}")
    ratios = {
        number: theirs["seconds"] / sweep["seconds"][number]
        for number, theirs in enumerate(stock)
        if number or not filled
    }
    print_table(sweep, stock, ratios, retimed)
    verdicts = [*speed_verdicts(ratios, len(sweep["shapes"])), *pick_verdicts(retimed, len(sweep["shapes"]))]
    for holds, claim in verdicts:
        print(f"{'not measured' if holds is None else 'met' if holds else 'MISSED':<14}{claim}", flush=True)
    return all(holds is not False for holds, _ in verdicts)


def print_table(sweep, stock, ratios, retimed):
    headings = ("best ms", "sweep s", "stock s", "ratio", "sweep pick", "stock pick")
    print(f"{'shape':<16}" + "".join(f"{heading:>12}" for heading in headings))
    for number, shape in enumerate(sweep["shapes"]):
        best = retimed[number] if number < len(retimed) else {"latency_ms": None, "slowdowns": {}}
        cells = [
            (best["latency_ms"], 4),
            (sweep["seconds"][number], 2),
            (stock[number]["seconds"] if number < len(stock) else None, 2),
            (ratios.get(number), 1),
            (best["slowdowns"].get("sweep"), 4),
            (best["slowdowns"].get("stock"), 4),
        ]
        texts = ["-" if value is None else f"{value:.{digits}f}" for value, digits in cells]
        print(f"{shape:<16}" + "".join(f"{text:>12}" for text in texts))


def speed_verdicts(ratios, shapes):
    if 0 in ratios:
        yield (
            ratios[0] >= FIRST_SHAPE_SPEEDUP,
            f"first shape {ratios[0]:.1f}x, at least {FIRST_SHAPE_SPEEDUP}x",
        )
    else:
        yield None, "first shape, with a cold cache"
    if further := [ratio for number, ratio in ratios.items() if number]:
        span = f"{len(further)} of {shapes - 1} further shapes {min(further):.1f}x to {max(further):.1f}x"
        yield min(further) >= FURTHER_SHAPE_SPEEDUP, f"{span}, each at least {FURTHER_SHAPE_SPEEDUP}x"
    else:
        yield None, "further shapes"


def pick_verdicts(retimed, shapes):
    def slowdown(tuner, among):
        return statistics.geometric_mean(best["slowdowns"][tuner] for best in among)

    if retimed:
        ours = slowdown("sweep", retimed)
        claim = f"pick's slowdown {ours:.4f} on {len(retimed)} of {shapes} shapes, at most {PICK_SLOWDOWN}"
        yield ours <= PICK_SLOWDOWN, claim
    else:
        yield None, "pick's slowdown"
    if both := [best for best in retimed if "stock" in best["slowdowns"]]:
        ours, theirs = slowdown("sweep", both), slowdown("stock", both)
        yield ours <= theirs, f"pick {ours:.4f} no worse than stock's {theirs:.4f} on {len(both)} of {shapes}"
    else:
        yield None, "pick against stock's"


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1], FILES[0]).is_file():
        sys.exit(__doc__)
    sys.exit(0 if report(Path(sys.argv[1])) else 1)
