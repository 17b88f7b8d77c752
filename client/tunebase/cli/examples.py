"""The examples that end each command's help."""

import typer
from typer.main import get_command_name

EXAMPLES = {
    "demo": ["demo"],
    "serve": ["serve --db results.db", "serve --db postgresql://tunebase@db/tunebase --host 0.0.0.0"],
    "sweep": [
        "sweep example:matmul",
        "sweep my_kernel.py --search tpe --budget 5m",
        "sweep launches --kernel 'triton_red_*' --space num_warps=4,8",
    ],
    "run": ["run --fast -- python train.py", "run --reuse --fast --model llama -- python train.py"],
    "best": ["best --kernel matmul --key M=512"],
    "explain": ["explain --kernel matmul", "explain --kernel matmul --value num_warps=8"],
    "results": ["results --status compile_error --config num_warps=8"],
    "runs": ["runs --model llama --since 7d"],
    "sql": ['sql "select device, count(*) from v_results group by device"'],
    "ban": ["ban --kernel matmul --config BLOCK_M=256 --reason 'hangs'"],
    "pin": ["pin 2bb46006 --kernel matmul --key M=512 --reason 'most stable'"],
    "clear": ["clear 2bb46006 --kernel matmul"],
    "rulings": ["rulings --kernel matmul"],
    "exclude": ["exclude --host gpu-07 --since 2026-03-01 --reason 'broken fan'"],
    "include": ["include --host gpu-07"],
    "exclusions": ["exclusions --host gpu-07"],
    "heuristic": [
        "heuristic --kernel matmul --out pick.py",
        "heuristic --kernel matmul --rule set --syntax triton --out short.py",
    ],
    "suggest": ["suggest --kernel matmul --key M=768 --key N=768 --key K=768"],
    "import": [
        "import logs/ --device 'NVIDIA H100 80GB HBM3'",
        "import my.csv --latency-column time_us --key-column M,N --config-column BLOCK",
    ],
    "export": [
        "export --to bundle --out winners.json",
        "export --to parquet --kernel matmul --out mm.parquet",
    ],
    "sync": ["sync --url http://tunebase:8750"],
    "compare runs": ["compare runs 80267bc0 7ae3b7a7"],
    "compare algorithms": ["compare algorithms --kernel matmul"],
    "compare backends": ["compare backends --model llama --shapes"],
    "compare models": ["compare models --model llama"],
    "compare versions": ["compare versions triton=3.5 triton=3.6 --threshold 3%"],
    "compare devices": ["compare devices 'H100 80GB HBM3' H200 --kernel matmul"],
    "compare revisions": ["compare revisions branch=main pr=128 --kernel matmul"],
    "compare bundles": ["compare bundles old.json new.json"],
    "compare hosts": ["compare hosts --window 12h"],
    "plot convergence": ["plot convergence --kernel matmul --by algorithms --out search.png"],
    "plot compile": ["plot compile --kernel matmul --key M=512"],
    "plot heatmap": ["plot heatmap --kernel matmul --out heatmap.svg"],
    "plot params": ["plot params --kernel matmul"],
    "token create": ["token create dashboard --scope read --db results.db"],
    "token list": ["token list --db results.db"],
    "token revoke": ["token revoke dashboard --db results.db"],
    "db upgrade": ["db upgrade --db results.db"],
    "db backup": ["db backup backup.db --db results.db"],
    "db copy": ["db copy postgresql://tunebase@db/tunebase --db results.db"],
    "db prune": ["db prune --older-than 90d --db results.db"],
    "db read-only-login": ["db read-only-login grafana --db postgresql://admin@db/tunebase"],
    "db delete-run": ["db delete-run 7ae3b7a7"],
}


def add_examples(app: typer.Typer, group_name: str = "") -> None:
    for command in app.registered_commands:
        name = command.name or get_command_name(getattr(command.callback, "__name__", ""))
        lines = [f"  tunebase {line}" for line in EXAMPLES[f"{group_name} {name}".strip()]]
        # A paragraph that starts with \b is not folded.
        command.epilog = "\n".join(["\b", "Examples:" if len(lines) > 1 else "Example:", *lines])
    for group in app.registered_groups:
        if group.typer_instance:
            add_examples(group.typer_instance, str(group.name))
