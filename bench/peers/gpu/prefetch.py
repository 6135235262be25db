"""A prefetch: from a batch's indices to their slots, with the missed rows in the cache."""

from typing import Any

import torch
from torch import Tensor

from peers.contest import ContestError, Turn
from peers.figures import OURS
from peers.gpu.contest import Contest, Rig, require_same
from peers.gpu.fbgemm_cache import FbgemmCache
from peers.gpu.our_cache import OurCache
from peers.gpu.rows import Shape
from peers.gpu.workload import Batch, Workload

# FBGEMM fills only the last under lfu. Under direct, a race decides its last.
COMPARED_COUNTERS = {"lru": [0, 1, 2, 3, 4, 5], "lfu": [5], "direct": [0, 1, 2, 3, 4]}
NARROWEST_DIM = 4


class Pair:
    """Our cache and FBGEMM's, over equal weights, and kept in the same state."""

    def __init__(self, workload: Workload, dim: int, policy: str, trains: bool, counts: bool):
        shape = workload.shape
        self.workload, self.weights = workload, workload.weights(dim)
        optimizer = "sgd" if trains else "none"
        self.ours = OurCache(shape, self.weights, counts, policy=policy, optimizer=optimizer)
        sets = self.ours.cache.cache_sets
        self.theirs = FbgemmCache(shape, self.weights, policy, sets, trains, counts)

    def check(self, batch: Batch, their_slots: Tensor) -> None:
        """After both have prefetched the batch."""
        our_slots, theirs = self.ours.slots(), self.theirs
        is_cached = their_slots >= 0
        require_same(
            "the rows in FBGEMM's cache",
            theirs.rows[their_slots[is_cached]],
            self.weights[batch.keys[is_cached]],
        )
        pooled = self.workload.pooled(self.weights, batch)
        require_same("embcache's output", self.ours.forward(), pooled)
        if theirs.policy == "direct":
            self._settle_races(batch, our_slots, their_slots)
        else:
            require_same("embcache's slots against FBGEMM's", our_slots, their_slots)
        if theirs.trains:
            self.ours.mark_dirty()

    def _settle_races(self, batch: Batch, our_slots: Tensor, their_slots: Tensor) -> None:
        """FBGEMM gives a slot to whichever miss comes first in time. It takes our winners."""
        is_cached = our_slots >= 0
        slots, keys = our_slots[is_cached], batch.keys[is_cached]
        require_same(
            "the slots that embcache uses against FBGEMM's",
            torch.unique(slots),
            torch.unique(their_slots[their_slots >= 0]),
        )
        in_both = is_cached & (their_slots >= 0)
        require_same("embcache's slots against FBGEMM's", our_slots[in_both], their_slots[in_both])
        self.theirs.tags.view(-1)[slots] = keys
        self.theirs.rows[slots] = self.weights[keys]


class Prefetch(Contest):
    """The timed caches do not count, since counting slows FBGEMM's. A narrow pair counts."""

    def __init__(
        self, rig: Rig, shape: Shape, policy: str, trains: bool, miss_rate: float | None = None
    ) -> None:
        self.workload = Workload(shape, rig.device)
        self.timed = Pair(self.workload, shape.dim, policy, trains, counts=False)
        self.counted = Pair(self.workload, NARROWEST_DIM, policy, trains, counts=True)
        self.peer = f"fbgemm {self.timed.theirs.operator}"
        self.miss_rate = None
        for _ in range(shape.warmup_batches):
            self.check({name: turn() for name, turn in self.next_round().items()})
        self.miss_rate = miss_rate
        self.counted.ours.cache.reset_uvm_cache_stats()

    def next_round(self) -> dict[str, Turn]:
        if self.miss_rate is None:
            self.batch = self.workload.next_batch()
        else:
            tags = self.timed.theirs.tags
            self.batch = self.workload.batch_that_misses(self.miss_rate, tags[tags >= 0])
        self.timed.ours.take(self.batch)
        return {
            OURS: self.timed.ours.prefetch,
            self.peer: lambda: self.timed.theirs.prefetch(self.batch),
        }

    def check(self, outputs: dict[str, Any]) -> None:
        self.timed.check(self.batch, outputs[self.peer])

        ours, theirs = self.counted.ours, self.counted.theirs
        ours.take(self.batch)
        ours.prefetch()
        theirs.stats.zero_()
        self.counted.check(self.batch, theirs.prefetch(self.batch))
        require_same(
            "the slots with counters against without", ours.slots(), self.timed.ours.slots()
        )
        our_stats = ours.cache.get_uvm_cache_stats(use_local_cache=True).tolist()
        their_stats = theirs.stats.tolist()
        if any(our_stats[n] != their_stats[n] for n in COMPARED_COUNTERS[theirs.policy]):
            raise ContestError(f"embcache counted {our_stats}, and FBGEMM {their_stats}")

    def finish(self) -> dict[str, Any]:
        counters = self.counted.ours.cache.counters()
        evicted, written = (counters["traffic"][f"rows_{n}"] for n in ("evicted", "written_back"))
        if written != (evicted if self.counted.theirs.trains else 0):
            raise ContestError(f"embcache wrote back {written} of {evicted} rows, unlike FBGEMM")
        return {
            "hit_rate": counters["hit_rate"],
            "uvm_cache_stats": counters["uvm_cache_stats"],
            "rows_evicted": evicted,
        }
