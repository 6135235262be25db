"""Tables and batches, drawn on the device. Values are small whole numbers, so sums are exact."""

from dataclasses import dataclass

import torch
from torch import Tensor

from peers.contest import ContestError
from peers.gpu.rows import Shape

DTYPES = {"fp32": torch.float32, "fp16": torch.float16}
MOST_REDRAWS = 1000


def whole_numbers(size: tuple[int, ...], most: int, dtype: torch.dtype, device: str) -> Tensor:
    return torch.randint(-most, most + 1, size, dtype=dtype, device=device)


@dataclass(frozen=True)
class Batch:
    indices: Tensor
    offsets: Tensor
    keys: Tensor  # Each index's row among those of all tables.


class Workload:
    def __init__(self, shape: Shape, device: str) -> None:
        self.shape, self.device = shape, device
        self.dtype = DTYPES[shape.precision]
        ranks = torch.arange(1, shape.rows + 1, dtype=torch.float64, device=device)
        self._odds = (ranks**-shape.alpha).cumsum(0)
        self._rows_by_rank = torch.stack(
            [torch.randperm(shape.rows, device=device) for _ in range(shape.tables)]
        )
        self._first_keys = shape.rows * torch.arange(shape.tables, device=device)[:, None]
        self._offsets = torch.arange(0, shape.indices + 1, shape.bag_size, device=device)
        self._size = (shape.tables, shape.samples * shape.bag_size)
        self._last = self._draw()

    def weights(self, dim: int) -> Tensor:
        """Of all tables, one below another."""
        return whole_numbers((self.shape.tables * self.shape.rows, dim), 4, self.dtype, self.device)

    def next_batch(self) -> Batch:
        is_reused = torch.rand(self._size, device=self.device) < self.shape.reuse
        self._last = torch.where(is_reused, self._last, self._draw())
        return self._batch_of(self._last)

    def batch_that_misses(self, share: float, cached_keys: Tensor) -> Batch:
        """Its hits keep their odds among the cached rows, and its misses are uniform."""
        shape = self.shape
        is_cached = torch.zeros(shape.tables * shape.rows, dtype=torch.bool, device=self.device)
        is_cached[cached_keys] = True
        places = torch.randperm(shape.indices, device=self.device).view(self._size)
        must_miss = places < round(share * shape.indices)
        rows = torch.zeros_like(places)
        is_open = torch.ones_like(must_miss)
        for _ in range(MOST_REDRAWS):
            uniform = torch.randint(shape.rows, self._size, device=self.device)
            rows = torch.where(is_open, torch.where(must_miss, uniform, self._draw()), rows)
            is_open = is_cached[rows + self._first_keys] == must_miss
            if not is_open.any():
                return self._batch_of(rows)
        raise ContestError(f"with the rows that are cached, no batch misses {share:.0%}")

    def pooled(self, weights: Tensor, batch: Batch) -> Tensor:
        """The output that the batch should have, by a plain gather and sum."""
        bags = weights[batch.keys].view(-1, self.shape.bag_size, weights.shape[1])
        return self.by_sample(bags.sum(1, dtype=torch.float32).to(self.dtype))

    def by_sample(self, bags: Tensor) -> Tensor:
        """From a row for each bag, as PyTorch has it, to one for each sample."""
        return bags.view(self.shape.tables, self.shape.samples, -1).transpose(0, 1).flatten(1)

    def by_bag(self, samples: Tensor) -> Tensor:
        by_table = samples.view(self.shape.samples, self.shape.tables, -1).transpose(0, 1)
        return by_table.flatten(0, 1).contiguous()

    def _draw(self) -> Tensor:
        points = torch.rand(self._size, dtype=torch.float64, device=self.device) * self._odds[-1]
        ranks = torch.searchsorted(self._odds, points).clamp_(max=self.shape.rows - 1)
        return self._rows_by_rank.gather(1, ranks)

    def _batch_of(self, rows: Tensor) -> Batch:
        return Batch(rows.flatten(), self._offsets, (rows + self._first_keys).flatten())
