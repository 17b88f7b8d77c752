"""One rule for Inductor's looped reductions, scored on unseen models beside Inductor's default.

    python benchmarks/reductions.py --keep DIR          # needs a GPU, transformers and torchvision
    python benchmarks/reductions.py score --keep DIR    # needs only DIR/sweep.db

save:  compiles the models side by side, and saves a launch of each kernel.
sweep: times the reductions on the common space, with the GPU to itself.
score: fits a rule without each model in turn, and compares its picks with the best of the sweep.
use:   runs one such model stock, with the bundle, and with the exported table and no tunebase.

Inductor's default is the best of the configs that it offers a kernel, as the sweep timed them. So it loses
nothing to the noise of its own search, or to the programs that ran beside it.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean
from types import SimpleNamespace

import tunebase
from tunebase._heuristic.kernel_rule import KernelRule
from tunebase._model.identity import canonical_json, config_hash
from tunebase._model.precedent import FAILED, slowdowns_of
from tunebase._tuning.launches.folder import read_folder

PROGRAM = Path(__file__).with_name("reduction_models.py")
MODELS = ("gpt2", "llama", "vit", "resnet", "bert", "neox", "convnext", "mobilenet")
PREFIX = "triton_red_"
TUNEBASE = (sys.executable, "-m", "tunebase")
STARTED = time.monotonic()


def say(text):
    print(f"[{time.monotonic() - STARTED:4.0f} s] {text}", flush=True)


class Child:
    """A process whose standard error goes to a log. It has a cache of graphs and tuning of its own."""

    def __init__(self, folder, name, *command, threads=1):
        self.name, self.log = name, folder / f"{name}.log"
        shutil.rmtree(folder / "inductor" / name, ignore_errors=True)
        variables = {
            "TORCHINDUCTOR_CACHE_DIR": folder / "inductor" / name,
            "TORCHINDUCTOR_COMPILE_THREADS": threads,
            "TRITON_CACHE_DIR": folder / "triton",
            "TUNEBASE_HOME": folder / "home",
        }
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                list(map(str, command)),
                env=os.environ | {name: str(value) for name, value in variables.items()},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def next_report(self):
        for line in self.process.stdout:
            if line.startswith("{"):
                return json.loads(line)
        self.finish()
        sys.exit(f"{self.name} printed no report.")

    def finish(self, *, may_fail=False):
        """Its remaining output."""
        output, _ = self.process.communicate()
        if self.process.returncode:
            say(f"{self.name} failed:\n{self.log.read_text()[-2500:]}")
            if not may_fail:
                sys.exit(1)
        return output

    def last_line(self):
        return next(
            (line for line in reversed(self.log.read_text().splitlines()) if "tunebase: " in line), ""
        )


def threads_for(processes):
    return max(2, (os.cpu_count() or 1) // processes)


def save(folder, options):
    children = []
    for model in options.models:
        shutil.rmtree(folder / "launches" / model, ignore_errors=True)
        flags = ["--save-launches", folder / "launches" / model, "--save-limit-mb", 12_000, "--model", model]
        # What the programs time while they share the GPU stays out of the sweep's database.
        command = [
            *TUNEBASE,
            "run",
            "--db",
            folder / f"{model}.db",
            *flags,
            "--",
            sys.executable,
            PROGRAM,
            model,
        ]
        children.append(Child(folder, f"save-{model}", *command, threads=threads_for(len(options.models))))
        children[-1].process.stdin.close()
        children[-1].process.stdin = None
    for child in children:
        lines = [line for line in child.finish(may_fail=True).splitlines() if line.startswith("{")]
        if lines:
            say(
                f"{child.name}: {len(json.loads(lines[0])['configs'])} looped reductions. {child.last_line()}"
            )
    return not any(child.process.returncode for child in children)


def sweep(folder, options):
    chosen = folder / "reductions"
    shutil.rmtree(chosen, ignore_errors=True)
    chosen.mkdir()
    for model in options.models:
        if not any((folder / "launches" / model).glob("*.launch")):
            say(f"{model}: nothing was saved")
            continue
        found = [each for each in read_folder(folder / "launches" / model) if each.kernel.startswith(PREFIX)]
        count = min(len(found), options.per_model)
        for saved in (found[place * len(found) // count] for place in range(count)):
            (chosen / f"{model}-{saved.path.name}").symlink_to(saved.path)
        say(f"{model}: sweeping {count} of its {len(found)} looped reductions")
    child = Child(
        folder, "sweep", *TUNEBASE, "sweep", chosen, "--db", folder / "sweep.db", *options.sweep_flag
    )
    while True:
        try:
            child.process.communicate(timeout=20)
            break
        except subprocess.TimeoutExpired:
            say("".join(child.log.read_text().splitlines()[-1:])[:150])
    say(f"The sweep ended with exit code {child.process.returncode}:\n{child.log.read_text()[-1000:]}")
    return child.process.returncode == 0


def swept_problems(client):
    """For each model, its problems with their traits, own configs and slowdowns against the best."""
    problems = defaultdict(dict)
    for result in client.results():
        identity = canonical_json([result["kernel"], result["kernel_hash"], result["key"]])
        new = SimpleNamespace(first=result, own=set(), traits=result["facts"]["traits"])
        problem = problems[result["model"]].setdefault(identity, new)
        if result["facts"]["own"] or result["baseline"]:
            problem.own.add(config_hash(result["config"]))
    runs = {run["run_id"]: run for run in client.runs()}
    for problem in (each for some in problems.values() for each in some.values()):
        first, run = problem.first, runs[problem.first["run_id"]]
        answer = client.standings(
            **{name: first[name] for name in ("kernel", "kernel_hash", "key", "specialization")},
            device=run["gpu"] or run["device"],
            versions=run["versions"],
            timing=run["timing"],
        )
        standings = [
            (each["config_hash"], each["config"], SimpleNamespace(**each)) for each in answer["configs"]
        ]
        problem.slowdowns = {
            each.config_hash: each.slowdown for each in slowdowns_of(standings, answer["winner"])
        }
    return {model: list(some.values()) for model, some in problems.items()}


def print_score(name, pairs, problems):
    """`pairs` has the rule's and the default's slowdown, for the problems where both are known."""
    if not pairs:
        print(f"{name:8} scored 0 of {problems}")
        return False
    rule, default = zip(*pairs, strict=True)
    print(
        f"{name:8} rule {geometric_mean(rule):.3f} (worst {max(rule):.2f}), Inductor's default "
        f"{geometric_mean(default):.3f} (worst {max(default):.2f}), scored {len(pairs)} of {problems}",
        flush=True,
    )
    return geometric_mean(rule) < geometric_mean(default)


def score(folder, options):
    database = folder / "sweep.db"
    if not database.exists():
        sys.exit(f"There is no {database}. Run the sweep first.")
    with tunebase.Client(db=database) as client:
        problems = swept_problems(client)
    fits = {}
    for model in problems:
        flags = ["--model", model, "--rule", options.rule, "--dump", folder / f"without-{model}.json"]
        command = [*TUNEBASE, "heuristic", "--db", database, "--kernel", f"{PREFIX}*", *flags]
        fits[model] = Child(folder, f"fit-{model}", "env", "OMP_NUM_THREADS=2", *command)
    say("Slowdown against full tuning (geomean), on each model that the rule was fitted without:")
    everything = []
    for model, fit in fits.items():
        (folder / f"without-{model}.txt").write_text(fit.finish())
        dumped = json.loads((folder / f"without-{model}.json").read_text())
        rule, pairs = KernelRule(dumped), []
        for problem in problems[model]:
            pick = rule.pick(problem.first["key"], problem.traits)
            ours = problem.slowdowns.get(pick and config_hash(pick), FAILED)
            default = min((problem.slowdowns.get(each, FAILED) for each in problem.own), default=FAILED)
            if FAILED in (ours, default):
                print(f"  not scored: {problem.first['kernel'][:60]} {problem.first['key']}, pick {pick}")
            else:
                pairs.append((ours, default))
        print_score(model, pairs, len(problems[model]))
        everything += pairs
    total = sum(map(len, problems.values()))
    is_met = print_score("all", everything, total) and len(everything) >= 0.9 * total
    say(
        f"The rule beats the default, on at least 90% of the problems scored: {'met' if is_met else 'MISSED'}"
    )
    return is_met


def is_same_output(ours, stock):
    """Within what another order of summation does to bf16. Some gradients are nothing but such noise."""
    floor = 1e-3 * max(stock["gradients"])
    pairs = zip([ours["loss"], *ours["gradients"]], [stock["loss"], *stock["gradients"]], strict=True)
    return all(abs(one - other) <= 0.02 * abs(other) + floor for one, other in pairs)


def use(folder, options):
    model, bundle, table = options.held_out, folder / "bundle.json", folder / "table.json"
    program, threads = [sys.executable, PROGRAM, model], threads_for(3)
    children = {"stock": Child(folder, "use-stock", *program, threads=threads)}
    # This database is empty, so the bundle has the rule and no winner.
    with tunebase.Client(db=folder / "empty.db") as client:
        list(client.kernels())
    export = [
        *TUNEBASE,
        "export",
        "--db",
        folder / "empty.db",
        "--heuristic",
        folder / f"without-{model}.json",
    ]
    Child(folder, "bundle", *export, "--to", "bundle", "--out", bundle).finish()
    run = [*TUNEBASE, "run", "--db", folder / "use.db", "--bundle", bundle, "--budget", 0, "--"]
    children["bundle"] = Child(folder, "use-bundle", *run, *program, threads=threads)
    kernels = folder / "inductor" / f"save-{model}"
    Child(folder, "table", *export, "--to", "inductor-table", "--kernels", kernels, "--out", table).finish()
    children["table"] = Child(folder, "use-table", *program, "--table", table, threads=threads)
    reports = {name: child.next_report() for name, child in children.items()}
    picks, stock, is_met = json.loads(table.read_text()), reports["stock"], True
    for name, child in children.items():  # One at a time, while the others wait.
        print(file=child.process.stdin, flush=True)
        report = reports[name] = reports[name] | child.next_report()
        child.finish()
        others = {digest for digest, config in report["configs"].items() if picks.get(digest) != config}
        used = len(report["configs"]) - len(others)
        is_same = is_same_output(report, stock)
        say(
            f"{model}, {name}: {used} of {len(report['configs'])} looped reductions have the rule's config, "
            f"after {report['timings']} timings. They take {report['reductions_ms']:.4f} ms of a step's "
            f"{report['kernels_ms']:.3f} ms. {'Same' if is_same else 'OTHER'} output. {child.last_line()}"
        )
        if name != "stock":
            # Inductor hands its compile workers no entry for a scan.
            excused = set(report["scans"] if name == "table" else ())
            is_met &= is_same and used > 0 and others <= excused and report["timings"] == 0
            for digest in others:
                kind = "scan" if digest in report["scans"] else "reduction"
                print(f"  A {kind} used {report['configs'][digest]}, not {picks.get(digest)}")
    is_met &= not reports["table"]["has_tunebase"]
    say(f"Both take the rule's configs untimed, and give the stock output: {'met' if is_met else 'MISSED'}")
    return is_met


STAGES = {"save": save, "sweep": sweep, "score": score, "use": use}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help="By default, all four.")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="Work in this folder, and leave it.")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--held-out", choices=MODELS, default="gpt2", help="The model of the last stage.")
    parser.add_argument("--per-model", type=int, default=100, help="The most reductions to sweep of each.")
    parser.add_argument("--rule", default="best", help="As for `tunebase heuristic`.")
    parser.add_argument("--sweep-flag", action="append", default=[], help="For `tunebase sweep`; repeatable.")
    options = parser.parse_args()
    if not STAGES.keys() >= set(options.stages):
        parser.error(f"The stages are {', '.join(STAGES)}.")
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        missed = [name for name in options.stages or STAGES if not STAGES[name](folder, options)]
    sys.exit(f"Not met: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
