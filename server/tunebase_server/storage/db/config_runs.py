"""The bitmap of which runs tried which configs."""

from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import ColumnElement, case, literal_column

from tunebase_server.storage.db import bulk
from tunebase_server.storage.db.schema import CONFIGS_A_BLOCK, config_runs


def bits_by_block(config_ids: Iterable[int]) -> dict[int, int]:
    bits: dict[int, int] = defaultdict(int)
    for config_id in config_ids:
        bits[config_id // CONFIGS_A_BLOCK] |= 1 << config_id % CONFIGS_A_BLOCK
    return bits


def noting(config_ids_by_run: dict[int, set[int]]) -> bulk.Insert:
    rows = [
        (block, run_id, bits)
        for run_id, config_ids in config_ids_by_run.items()
        for block, bits in bits_by_block(config_ids).items()
    ]
    merge = "(block, run_id) DO UPDATE SET bits = config_runs.bits | excluded.bits"
    return bulk.Insert(config_runs, bulk.to_columns(config_runs.c.keys(), rows), merge)


def has_any(config_ids: Iterable[int]) -> list[ColumnElement[bool]]:
    wanted = bits_by_block(config_ids)
    masks: dict[int, ColumnElement[int]] = {
        block: literal_column(str(bits)) for block, bits in wanted.items()
    }
    mask = case(masks, value=config_runs.c.block)
    return [bulk.among(config_runs.c.block, wanted), config_runs.c.bits.bitwise_and(mask) != 0]
