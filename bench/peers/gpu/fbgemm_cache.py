"""FBGEMM's cache, as the bare operators that its modules call in a prefetch, and their state."""

import mmap
from typing import Any

import torch
from torch import Tensor

from peers.gpu.rows import Shape
from peers.gpu.workload import Batch

SPARSE_TYPES = {torch.float32: 0, torch.float16: 1}


def _host_mapped(values: Tensor) -> Tensor:
    """A flat copy in host memory that the GPU reads in place. It is never managed memory."""
    memory: Tensor = torch.ops.fbgemm.new_unified_tensor(
        values.new_empty(1, dtype=torch.uint8), [values.nbytes + mmap.PAGESIZE], is_host_mapped=True
    )
    # It comes from malloc, 16 bytes into a page, where each row would straddle one more line.
    start = -memory.data_ptr() % mmap.PAGESIZE
    copy = memory[start : start + values.nbytes].view(values.dtype)
    return torch.add(values.flatten(), 0, out=copy)


class FbgemmCache:
    """The training operators write every evicted row back. Those for inference copy bytes."""

    def __init__(
        self, shape: Shape, weights: Tensor, policy: str, sets: int, trains: bool, counts: bool
    ) -> None:
        def zeros(*size: int, dtype: torch.dtype = torch.int64) -> Tensor:
            return weights.new_zeros(size, dtype=dtype)

        self.policy, self.trains, self.counts = policy, trains, counts
        self.total_rows, dim = weights.shape
        ways = 1 if policy == "direct" else 32
        self.tags = zeros(sets, ways) - 1
        self.rows = zeros(sets * ways, dim, dtype=weights.dtype)
        self.stats = zeros(6, dtype=torch.int32)
        self._time = 0

        tables = torch.arange(shape.tables + 1, device=weights.device)
        self._first_keys = tables * shape.rows
        unit = weights.dtype if trains else torch.uint8
        host_weights = _host_mapped(weights).view(unit)
        self._arguments: dict[str, Any] = {
            "weights": host_weights,
            "cache_hash_size_cumsum" if policy == "lfu" else "hash_size_cumsum": self._first_keys,
            "total_cache_hash_size": self.total_rows,
            "cache_index_table_map": tables[:-1].repeat_interleave(shape.rows).int(),
            "weights_offsets": tables[:-1] * (len(host_weights) // shape.tables),
            "D_offsets": (tables * dim).int(),
            "lxu_cache_state": self.tags,
            "lxu_cache_weights": self.rows.view(unit),
        }
        if trains:
            self._arguments["stochastic_rounding"] = False
        else:
            types = zeros(shape.tables, dtype=torch.uint8) + SPARSE_TYPES[weights.dtype]
            self._arguments["weights_tys"] = types
        if policy == "lfu":
            self._arguments["lfu_state"] = zeros(self.total_rows + 1)
        else:
            self._arguments["lru_state"] = zeros(sets, ways)
            self._arguments |= {"gather_cache_stats": counts, "uvm_cache_stats": self.stats}
        if policy == "direct":
            self._arguments["lxu_cache_miss_timestamp"] = zeros(sets, ways)

        prefix = "direct_mapped_" if policy == "direct" else ""
        name = f"{'lfu' if policy == 'lfu' else 'lru'}_cache_populate{'' if trains else '_byte'}"
        self.operator = prefix + name
        self._populate = getattr(torch.ops.fbgemm, self.operator)
        self._lookup = getattr(torch.ops.fbgemm, f"{prefix}lxu_cache_lookup")

    def prefetch(self, batch: Batch) -> Tensor:
        """Gives each index's slot."""
        self._time += 1
        keys = torch.ops.fbgemm.linearize_cache_indices(
            self._first_keys, batch.indices, batch.offsets
        )
        stamp = {} if self.policy == "lfu" else {"time_stamp": self._time}
        self._populate(linear_cache_indices=keys, **self._arguments, **stamp)
        slots: Tensor = self._lookup(keys, self.tags, self.total_rows, self.counts, self.stats)
        return slots
