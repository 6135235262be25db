"""embcache's cache, called below its Python wrapper, which puts events of its own on the stream."""

import itertools
from collections.abc import Iterator
from typing import Any

import embcache
import torch
from embcache import _arrays, _core
from torch import Tensor

from peers.gpu.rows import Shape
from peers.gpu.workload import Batch


def stream_of(tensor: Tensor) -> int:
    return int(torch.cuda.current_stream(tensor.device).cuda_stream) if tensor.is_cuda else 0


class OurCache:
    """Its calls are on the batch that it was last given."""

    def __init__(self, shape: Shape, weights: Tensor, counts: bool = False, **options: Any) -> None:
        self.cache = embcache.EmbeddingCache(
            [(shape.rows, weights.shape[1])] * shape.tables,
            weights_precision=shape.precision,
            output_dtype=shape.precision,
            max_indices=shape.indices,
            gather_uvm_cache_stats=counts,
            device=weights.device,
            **options,
        )
        for own, table in zip(self.cache.split_embedding_weights(), weights.chunk(shape.tables)):
            torch.from_numpy(own).copy_(table)
        self._core = self.cache._core
        self._stream = stream_of(weights)
        self._output = weights.new_empty(shape.samples, shape.tables * weights.shape[1])
        self._slots = weights.new_empty(shape.indices, dtype=torch.int32)
        self._stamps = itertools.count()

    def take(self, batch: Batch) -> None:
        self._batch = _core.Batch(
            _arrays.lend(batch.indices), _arrays.lend(batch.offsets), None, False
        )
        self._batch.stamp(next(self._stamps), True)
        self._output.fill_(torch.nan)

    def prefetch(self) -> None:
        self._core.prefetch(self._batch, self._stream)

    def slots(self) -> Tensor:
        self._core.read_slots(_arrays.lend(self._slots), self._stream)
        return self._slots

    def forward(self) -> Tensor:
        self._core.forward(self._batch, _arrays.lend(self._output), self._stream)
        return self._output

    def backward(self, gradient: Tensor) -> None:
        self._core.backward(self._batch, _arrays.lend(gradient), self._stream)

    def mark_dirty(self) -> None:
        """An update that changes no value, but has the batch's rows written back when evicted."""
        self.backward(torch.zeros_like(self._output))

    def flushed_tables(self) -> Iterator[Tensor]:
        self.cache.flush()
        return map(torch.from_numpy, self.cache.split_embedding_weights())
