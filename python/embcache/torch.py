"""The cache as a PyTorch module, and the select, with autograd."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import _arrays, _select
from ._arrays import Array
from ._cache import CacheBase

__all__ = ["EmbeddingCache", "group_index_select_dim0"]


class EmbeddingCache(CacheBase[Tensor], torch.nn.Module):
    """Embedding tables in host memory, pooled through a cache on the CPU or a GPU.

    As in FBGEMM, the backward pass updates the rows itself, by default with SGD, so the weights are
    not parameters and have no `.grad`. `state_dict` holds them, but `to` does not move the cache.
    """

    _default_optimizer = "sgd"

    def prefetch(
        self,
        indices: Array,
        offsets: Array,
        forward_stream: torch.cuda.Stream | None = None,
        *,
        check: bool = False,
    ) -> None:
        """Brings the batch's rows into the cache on the current stream, and counts them.

        `forward_stream` is FBGEMM's, and not needed: each call waits for the one before it.
        """
        super().prefetch(indices, offsets, check=check)

    def forward(
        self,
        indices: Tensor,
        offsets: Tensor,
        per_sample_weights: Tensor | None = None,
        *,
        check: bool = False,
    ) -> Tensor:
        """The pooled bags: a row for each sample, with the tables side by side.

        It takes the oldest prefetch that no forward pass has taken, or else prefetches itself.
        """
        _require_tensor("indices", indices)
        _require_tensor("offsets", offsets)
        if per_sample_weights is not None:
            _require_tensor("per_sample_weights", per_sample_weights)
        # Autograd runs a backward pass only if some input asks for one.
        stand_in = torch.empty(0, device="cpu", requires_grad=self._optimizer != "none")
        return cast(
            Tensor, _apply(_Lookup, self, check, stand_in, indices, offsets, per_sample_weights)
        )

    def get_extra_state(self) -> dict[str, list[Tensor]]:
        """The flushed weights and the optimizer's momentum, for `state_dict`."""
        self.flush()
        momentum = self._zero_momentum()
        with self._turn() as stream:
            for table, values in enumerate(momentum):
                self._core.read_momentum(table, _arrays.lend(values), stream)
        return {"weights": self.split_embedding_weights(), "momentum": momentum}

    def set_extra_state(self, state: dict[str, list[Tensor]]) -> None:
        weights = self.split_embedding_weights()
        zeros = self._zero_momentum()
        # Weights that were trained in another way load too, and the momentum then starts at zero.
        momentum = state["momentum"] if zeros and state["momentum"] else zeros
        for name, given, own in (
            ("weights", state["weights"], weights),
            ("momentum", momentum, zeros),
        ):
            found, expected = ([(tuple(t.shape), t.dtype) for t in part] for part in (given, own))
            if found != expected:
                raise ValueError(f"state_dict has {name} of {found}, not {expected}")
        self.reset_cache_states()
        with self._turn() as stream:
            for table, saved in zip(weights, state["weights"]):
                table.copy_(saved)
            for number, saved in enumerate(momentum):
                self._core.write_momentum(number, _arrays.lend(saved.cpu().contiguous()), stream)

    def extra_repr(self) -> str:
        return f"tables={self._shapes}, cache_sets={self.cache_sets}, device={self.device!r}"

    def _zero_momentum(self) -> list[Tensor]:
        shapes = self._shapes if self._optimizer == "rowwise_adagrad" else []
        return [torch.zeros(rows, dtype=torch.float32, device="cpu") for rows, _ in shapes]

    def _own_weights(self, weights: NDArray[Any]) -> Tensor:
        if weights.dtype == np.uint16:
            return torch.from_numpy(weights.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(weights)

    def _own_stats(self, stats: NDArray[np.int64]) -> Tensor:
        return torch.from_numpy(stats).to(self.device)

    def _per_sample_gradient(self, indices: Tensor, offsets: Tensor, gradient: Tensor) -> Tensor:
        """Each index's row times its bag's gradient. The rows come from bags of one index each."""
        offsets = offsets.long()
        samples = len(gradient)
        result = torch.zeros(len(indices), dtype=torch.float32, device=indices.device)
        if samples == 0:
            return result
        bounds = offsets[::samples]
        counts: list[int] = bounds.diff().tolist()
        steps = torch.arange(max(counts), device=indices.device)
        alone = torch.minimum(bounds[:-1, None] + steps, bounds[1:, None])
        rows = result.new_empty(len(steps), self._total_dim)
        batch = self._lend(indices, torch.cat([alone.flatten(), bounds[-1:]]), None)
        with self._turn() as stream:
            self._core.lookup(batch, _arrays.lend(rows), stream)

        dims = [dim for _, dim in self._shapes]
        for count, lengths, part, table_rows, table_gradient in zip(
            counts,
            offsets.diff().view(len(dims), samples),
            result[: sum(counts)].split_with_sizes(counts),
            rows.split_with_sizes(dims, dim=1),
            gradient.float().split_with_sizes(dims, dim=1),
        ):
            sample = torch.repeat_interleave(lengths, output_size=count)
            part.copy_((table_rows[:count] * table_gradient[sample]).sum(dim=1))
            if self._is_mean:
                part.div_(lengths[sample])
        return result


def group_index_select_dim0(
    input_group: Sequence[Tensor], indices_group: Sequence[Tensor], *, check: bool = False
) -> list[Tensor]:
    """`embcache.group_index_select_dim0` with a gradient, whose sums are in fp32 and repeatable."""
    inputs, indices = _select.checked_groups(input_group, indices_group)
    for name, group in ("input_group", input_group), ("indices_group", indices_group):
        for g, value in enumerate(group):
            _require_tensor(f"{name}[{g}]", value)
    return list(_apply(_Select, inputs, indices, check, *input_group)) if inputs else []


class _Lookup(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        cache: EmbeddingCache,
        check: bool,
        stand_in: Tensor,
        indices: Tensor,
        offsets: Tensor,
        weights: Tensor | None,
    ) -> Array:
        ctx.cache = cache
        ctx.save_for_backward(indices, offsets, weights)
        return cache._forward(indices, offsets, weights, check)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        cache: EmbeddingCache = ctx.cache
        indices, offsets, weights = ctx.saved_tensors
        _, _, trains, _, _, weights_need_gradient = ctx.needs_input_grad
        weights_gradient = None
        # Before the update changes the rows.
        if weights_need_gradient:
            weights_gradient = cache._per_sample_gradient(indices, offsets, gradient)
        if trains:
            cache._backward(indices, offsets, gradient, weights, check=False)
        return None, None, None, None, None, weights_gradient


class _Select(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: list[Array], indices: list[Array], check: bool, *tracked: Tensor
    ) -> tuple[Array, ...]:
        outputs = _select.select(inputs, indices, check)
        ctx.input_rows = [len(values) for values in inputs]
        ctx.save_for_backward(*indices)
        ctx.mark_non_differentiable(
            *(output for output, values in zip(outputs, tracked) if not values.requires_grad)
        )
        return tuple(outputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Array | None, ...]:
        indices = ctx.saved_tensors
        groups = [g for g, is_needed in enumerate(ctx.needs_input_grad[3:]) if is_needed]
        sums = _select.select_backward(
            [gradients[g] for g in groups],
            [indices[g] for g in groups],
            [ctx.input_rows[g] for g in groups],
        )
        by_group = dict(zip(groups, sums))
        return None, None, None, *(by_group.get(g) for g in range(len(gradients)))


def _apply(function: Any, *arguments: object) -> Any:
    """Function.apply, which PyTorch leaves untyped."""
    return function.apply(*arguments)


def _require_tensor(name: str, value: object) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")
