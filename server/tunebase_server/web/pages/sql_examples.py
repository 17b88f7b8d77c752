"""Queries to start from. Each runs on both databases."""

EXAMPLES = {
    "Winners": """select kernel, key, device, config, latency_ms, confirmed
from v_best
order by kernel, key
limit 200""",
    "Configs that win most often": """select kernel, environment, config, count(*) as wins
from v_best
group by kernel, environment, config
order by wins desc
limit 20""",
    "Winners by a size in the key": """select kernel, environment,
    cast(key ->> 'M' as bigint) as m, config, latency_ms
from v_best
where key ->> 'M' <> '' and ltrim(key ->> 'M', '0123456789') = '' -- Whole numbers only
order by kernel, environment, m""",
    "Gains over the baseline": """select kernel, key, environment, speedup
from v_best
where speedup is not null
order by speedup desc""",
    "Best latency by num_warps": """select environment, key,
    cast(config ->> 'num_warps' as integer) as warps, min(latency_ms) as best_ms
from v_results
where kernel = 'matmul' and status = 'ok' and not excluded
group by environment, key, warps
order by environment, key, warps""",
    "Failures by cause": """select kernel, status, count(*) as results, min(error) as example
from v_results
where status <> 'ok' and not excluded
group by kernel, status
order by results desc""",
    "Failure share by host": """select host, count(*) as runs,
    1.0 * sum(failed) / nullif(sum(results), 0) as failure_share
from v_runs
group by host
order by failure_share desc""",
}
