"""For a rehearsal: CPU models of FBGEMM's operators, whose own CPU forms mostly do nothing.

PyTorch holds each call to the real schema before it gets here. A model sees only the arguments,
and refuses a type or a rank that the CUDA kernel would. docs/caches.md defines the policies.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from peers.contest import ContestError

Call = SimpleNamespace  # The arguments, under the schema's names.

TYPES_AND_RANKS = {
    "cache_hash_size_cumsum": (torch.int64, 1),
    "hash_size_cumsum": (torch.int64, 1),
    "cache_index_table_map": (torch.int32, 1),
    "weights_offsets": (torch.int64, 1),
    "weights_tys": (torch.uint8, 1),
    "D_offsets": (torch.int32, 1),
    "linear_cache_indices": (torch.int64, 1),
    "lxu_cache_state": (torch.int64, 2),
    "lru_state": (torch.int64, 2),
    "lfu_state": (torch.int64, 1),
    "lxu_cache_miss_timestamp": (torch.int64, 2),
    "uvm_cache_stats": (torch.int32, 1),
}
ELEMENT_BYTES = {0: 4, 1: 2}  # By `weights_tys`.


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ContestError(f"FBGEMM would refuse this call: {fault}")


def _set_of(key: int, sets: int) -> int:
    for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        key = (key ^ key >> 33) * factor % 2**64
    return (key ^ key >> 33) % sets


def _victim_order(costs: list[int]) -> list[int]:
    ways = list(range(len(costs)))
    for level in range(len(costs).bit_length() - 1):
        for mask in (2 << level) - 1, *(1 << step for step in reversed(range(level))):
            for low in range(len(ways)):
                if low < (high := low ^ mask) and costs[ways[low]] > costs[ways[high]]:
                    ways[low], ways[high] = ways[high], ways[low]
    return ways


def _slots_by_key(call: Call) -> dict[int, int]:
    return {key: slot for slot, key in enumerate(call.lxu_cache_state.flatten().tolist())}


def _count(call: Call, counts: list[int]) -> None:
    if call.gather_cache_stats:
        call.uvm_cache_stats += torch.tensor(counts, dtype=torch.int32)


def _host_row(call: Call, key: int) -> Tensor:
    table = int(call.cache_index_table_map[key])
    first_keys = getattr(call, "hash_size_cumsum", None)
    first_key = (call.cache_hash_size_cumsum if first_keys is None else first_keys)[table]
    width = int(call.D_offsets[table + 1] - call.D_offsets[table])
    is_bytes = hasattr(call, "weights_tys")
    for tensor, rank in (call.weights, 1), (call.lxu_cache_weights, 2):
        _require(tensor.ndim == rank and (tensor.dtype == torch.uint8) == is_bytes, "the weights")
    if is_bytes:
        width *= ELEMENT_BYTES[int(call.weights_tys[table])]
        width += -width % call.row_alignment
    row: Tensor = call.weights.narrow(
        0, int(call.weights_offsets[table] + (key - first_key) * width), width
    )
    return row


def _insert(call: Call, key: int, cache_set: int, way: int) -> None:
    cached = call.lxu_cache_weights[cache_set * call.lxu_cache_state.shape[1] + way]
    evicted = int(call.lxu_cache_state[cache_set, way])
    if evicted >= 0 and not hasattr(call, "weights_tys"):
        _host_row(call, evicted).copy_(cached)
    cached.copy_(_host_row(call, key))
    call.lxu_cache_state[cache_set, way] = key


def _misses_by_set(call: Call, keys: list[int]) -> dict[int, list[int]]:
    slots, misses = _slots_by_key(call), defaultdict(list)
    for key in keys:
        if key not in slots:
            misses[_set_of(key, len(call.lxu_cache_state))].append(key)
    return misses


def _populate_by_age(call: Call, is_direct: bool = False) -> None:
    _require(call.lxu_cache_state.shape[1] == (1 if is_direct else 32), "the number of ways")
    requested = call.linear_cache_indices.tolist()
    # Any miss may win a direct-mapped slot. This is seldom the one that embcache picks.
    keys, slots = sorted(set(requested)), _slots_by_key(call)
    call.lru_state.view(-1)[[slots[key] for key in keys if key in slots]] = call.time_stamp
    missed = inserted = 0
    for cache_set, misses in _misses_by_set(call, keys).items():
        stamps = call.lru_state[cache_set].tolist()
        missed += len(misses)
        for key, way in zip(misses, _victim_order(stamps)):
            if stamps[way] != call.time_stamp:
                _insert(call, key, cache_set, way)
                call.lru_state[cache_set, way] = call.time_stamp
                inserted += 1
    rest = [0, 0, inserted] if is_direct else [len(keys), missed, missed - inserted]
    _count(call, [1, len(requested), *rest, 0])


def _populate_by_count(call: Call) -> None:
    keys = call.linear_cache_indices
    counts = call.lfu_state.index_add_(0, keys, torch.ones_like(keys)).tolist()
    hottest_first = sorted(set(keys.tolist()), key=lambda key: (-counts[key], key))
    for cache_set, misses in _misses_by_set(call, hottest_first).items():
        costs = [
            counts[key] if key >= 0 else -1 for key in call.lxu_cache_state[cache_set].tolist()
        ]
        for key, way in zip(misses, _victim_order(costs)):
            if costs[way] <= counts[key]:
                _insert(call, key, cache_set, way)


def _linearize(call: Call) -> Tensor:
    first_keys = call.cache_hash_size_cumsum[:-1]
    samples = (len(call.offsets) - 1) // len(first_keys)
    keys: Tensor = call.indices + first_keys.repeat_interleave(call.offsets[::samples].diff())
    return keys


def _lookup(call: Call) -> Tensor:
    slots = _slots_by_key(call)
    found = [slots.get(key, -1) for key in call.linear_cache_indices.tolist()]
    _count(call, [0, 0, 0, 0, 0, found.count(-1)])
    return torch.tensor(found, dtype=torch.int32)


def _new_unified_tensor(call: Call) -> Tensor:
    _require(call.is_host_mapped, "managed memory can hang a shared GPU")
    memory: Tensor = call.self.new_empty(call.sizes)
    return memory


def _select(call: Call) -> list[Tensor]:
    indices, inputs = call.inputs[: call.group_size], call.inputs[call.group_size :]
    outputs = [matrix[rows] for matrix, rows in zip(inputs, indices, strict=True)]
    return [*outputs, torch.empty(0), torch.empty(0)]


def _select_backward(call: Call) -> list[Tensor]:
    count = (len(call.inputs) - 3) // 2
    shapes = torch.tensor(call.output_shape_group).view(count, call.inputs[-1].ndim).tolist()
    return [torch.empty(0) for _ in shapes] + [
        call.inputs[-1].new_zeros(shape).index_add_(0, call.inputs[count + g], call.inputs[g])
        for g, shape in enumerate(shapes)
    ]


OPERATORS: dict[str, Callable[[Call], Any]] = {
    "linearize_cache_indices": _linearize,
    "lru_cache_populate": _populate_by_age,
    "lru_cache_populate_byte": _populate_by_age,
    "direct_mapped_lru_cache_populate_byte": partial(_populate_by_age, is_direct=True),
    "lfu_cache_populate": _populate_by_count,
    "lxu_cache_lookup": _lookup,
    "direct_mapped_lxu_cache_lookup": _lookup,
    "new_unified_tensor": _new_unified_tensor,
    "group_index_select_dim0_gpu_impl": _select,
    "group_index_select_dim0_gpu_backward": _select_backward,
}


def _dispatch(name: str, *values: Any) -> Any:
    parameters = getattr(torch.ops.fbgemm, name).default._schema.arguments
    arguments = {parameter.name: parameter.default_value for parameter in parameters}
    arguments |= zip(list(arguments), values)
    for argument, value in arguments.items():
        if argument in TYPES_AND_RANKS and value is not None:
            is_right = (value.dtype, value.ndim) == TYPES_AND_RANKS[argument]
            _require(is_right and value.is_contiguous(), f"the type or layout of {argument}")
    return OPERATORS[name](Call(**arguments))


def register() -> None:
    for name in OPERATORS:
        operator = f"fbgemm::{name}"
        has_own = torch._C._dispatch_has_kernel_for_dispatch_key(operator, "CPU")
        # FBGEMM's select is real on the CPU.
        if has_own and "select" in name:
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # That FBGEMM's own is overridden.
            _LIBRARY.impl(name, partial(_dispatch, name), "CPU", allow_override=True)


# The models are registered for as long as this lives.
_LIBRARY: Any = torch.library.Library("fbgemm", "IMPL")  # type: ignore[no-untyped-call]
