"""Which of the configs that a sweep would time have no result, and which shards they belong to."""

from collections import Counter
from collections.abc import Collection

from tunebase._model.identity import config_hash
from tunebase.sweep.engine.protocols import MissingConfigs
from tunebase.sweep.job.options import SearchBudget
from tunebase.sweep.job.prior_results import PriorResults
from tunebase.sweep.search.shards import Shard, ShardAssignment
from tunebase.sweep.spec.plan import KeyPlan, SweepPlan


class ShardCoverage:
    """What a sweep in `count` shards times. A sweep without shards counts as one."""

    def __init__(self, plan: SweepPlan, budget: SearchBudget, count: int) -> None:
        self._plan, self._budget = plan, budget
        self._shards = [Shard(index, count) for index in range(count)]
        self.assignment = ShardAssignment(plan, count)

    def lacking(self, key: KeyPlan, prior: PriorResults) -> dict[Shard, int | None]:
        """How many configs each shard has yet to time, or None where only a time limits a huge space."""
        plan, owner = self._plan, self.assignment.owner
        has = Counter(owner(each.config_hash) for each in prior.by_candidate.values())
        owns = Counter(owner(config_hash(plan.configs[each])) for each in key.candidates)
        has_baseline = None if plan.baseline is None else owner(config_hash(plan.configs[plan.baseline]))
        lacking: dict[Shard, int | None] = {}
        for shard in self._shards:
            limits = [] if plan.grid else [owns[shard.index]]
            if self._budget.configs is not None:
                limits.append(shard.share_of(self._budget.configs) + (shard.index == has_baseline))
            lacking[shard] = max(min(limits) - has[shard.index], 0) if limits else None
        return lacking

    def missing(self, key: KeyPlan, prior: PriorResults, finished: Collection[Shard]) -> MissingConfigs:
        """Under a time limit, or with no known limit, a shard that has finished lacks nothing."""
        lacking = {
            shard: count
            for shard, count in self.lacking(key, prior).items()
            if count != 0 and not (shard in finished and (count is None or self._budget.seconds is not None))
        }
        counts = [count for count in lacking.values() if count is not None]
        shards = [str(shard) for shard in lacking if shard.count > 1]
        return MissingConfigs(sum(counts) if len(counts) == len(lacking) else None, shards)
