"""Group-index-select and its gradient, on the indices of FBGEMM's bench.

Each side is called below its autograd and its Python, which add launches of their own.
"""

from collections.abc import Iterable
from typing import Any

import torch
from embcache import _arrays, _core
from torch import Tensor

from peers.contest import Turn
from peers.figures import OURS
from peers.gpu.contest import Contest, Rig, require_same
from peers.gpu.our_cache import stream_of
from peers.gpu.rows import Groups
from peers.gpu.workload import whole_numbers

FBGEMM = "fbgemm group_index_select_dim0"


def _lent(tensors: Iterable[Tensor]) -> list[Any]:
    return [_arrays.lend(tensor) for tensor in tensors]


class Select(Contest):
    def __init__(self, rig: Rig, groups: Groups) -> None:
        self.groups, self.device = groups, rig.device
        self.inputs = self.matrices(groups.rows)
        self.ordinal, self.stream = _arrays.ordinal_of(rig.device), stream_of(self.inputs)

    def matrices(self, rows: int) -> Tensor:
        size = (self.groups.count, rows, self.groups.columns)
        return whole_numbers(size, 100, torch.float32, self.device)

    def draw_indices(self) -> None:
        count, distinct = self.groups.count, self.groups.distinct
        rows = torch.randint(distinct, (count, self.groups.indices), device=self.device)
        rows[:, :distinct] = torch.arange(distinct, device=self.device)
        self.indices = rows.sort().values.int()
        # For a gather or a scatter of whole rows.
        self.places = self.indices.long()[:, :, None].expand(-1, -1, self.groups.columns)

    def their_forward(self) -> list[Tensor]:
        """The outputs, and then what the backward pass needs."""
        outputs: list[Tensor] = torch.ops.fbgemm.group_index_select_dim0_gpu_impl(
            [*self.indices, *self.inputs], self.groups.count
        )
        return outputs


class Forward(Select):
    def __init__(self, rig: Rig, groups: Groups) -> None:
        super().__init__(rig, groups)
        self.outputs = self.matrices(groups.indices)

    def next_round(self) -> dict[str, Turn]:
        self.draw_indices()
        self.outputs.fill_(torch.nan)
        lent = _lent(self.inputs), _lent(self.indices), _lent(self.outputs)
        return {
            OURS: lambda: _core.select(self.ordinal, *lent, False, self.stream),
            FBGEMM: self.their_forward,
        }

    def check(self, outputs: dict[str, Any]) -> None:
        expected = self.inputs.gather(1, self.places)
        require_same("embcache's output", self.outputs, expected)
        require_same("FBGEMM's output", torch.stack(outputs[FBGEMM][: self.groups.count]), expected)


class Backward(Select):
    def __init__(self, rig: Rig, groups: Groups) -> None:
        super().__init__(rig, groups)
        self.gradients = self.matrices(groups.indices)
        self.sums = torch.empty_like(self.inputs)

    def next_round(self) -> dict[str, Turn]:
        self.draw_indices()
        self.sums.fill_(torch.nan)
        lent = _lent(self.gradients), _lent(self.indices), _lent(self.sums)
        saved = self.their_forward()[self.groups.count :]
        tensors = [*self.gradients, *self.indices, *saved, self.inputs[0]]
        shapes = [self.groups.rows, self.groups.columns] * self.groups.count

        def allocate(size: int) -> Any:
            return _arrays.lend(self.sums.new_empty(size, dtype=torch.uint8))

        return {
            OURS: lambda: _core.select_backward(self.ordinal, *lent, allocate, self.stream),
            FBGEMM: lambda: torch.ops.fbgemm.group_index_select_dim0_gpu_backward(tensors, shapes),
        }

    def check(self, outputs: dict[str, Any]) -> None:
        expected = torch.zeros_like(self.sums).scatter_add_(1, self.places, self.gradients)
        require_same("embcache's gradient", self.sums, expected)
        # The first half stands for the indices' gradients.
        theirs = torch.stack(outputs[FBGEMM][self.groups.count :])
        require_same("FBGEMM's gradient", theirs, expected)
