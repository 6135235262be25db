"""The pooled lookup and its backward pass, after an untimed prefetch of the batch."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from peers.contest import Turn
from peers.figures import OURS
from peers.gpu.contest import Contest, Rig, require_same
from peers.gpu.fbgemm_modules import training_modules
from peers.gpu.our_cache import OurCache
from peers.gpu.rows import Shape
from peers.gpu.workload import Workload, whole_numbers

TORCH = "torch embedding_bag"
TORCH_DISTINCT = "torch embedding_bag, distinct rows"

# Steps of about 1, far above the tolerances.
ADAGRAD = {"learning_rate": 1.0, "eps": 1e-8}
# The squares are summed in different orders, so a step can round the other way: a few last places.
WEIGHT_TOLERANCES = {"fp32": 1e-4, "fp16": 2**-5}


def _embedding_bag(weights: Tensor, keys: Tensor, offsets: Tensor) -> Tensor:
    return torch.nn.functional.embedding_bag(
        keys, weights, offsets, mode="sum", include_last_offset=True
    )


class Pooled(Contest):
    def __init__(self, rig: Rig, shape: Shape, ours: str, theirs: str, **options: Any) -> None:
        """`ours` and `theirs` are the optimizers."""
        self.shape, self.workload = shape, Workload(shape, rig.device)
        self.weights = self.workload.weights(shape.dim)
        self.ours = OurCache(shape, self.weights, optimizer=ours, **options)
        self.modules = (
            training_modules(
                shape, self.weights, theirs, cache_sets=self.ours.cache.cache_sets, **options
            )
            if rig.has_modules
            else {}
        )

    def prefetch_next(self) -> None:
        self.batch = self.workload.next_batch()
        self.ours.take(self.batch)
        self.ours.prefetch()
        for module in self.modules.values():
            if module.lxu_cache_weights.numel():
                module.prefetch(self.batch.indices, self.batch.offsets)


class Forward(Pooled):
    def __init__(self, rig: Rig, shape: Shape) -> None:
        # Under any other optimizer, FBGEMM's forward pass also launches a count of its steps.
        super().__init__(rig, shape, "none", "EXACT_SGD")

    def next_round(self) -> dict[str, Turn]:
        self.prefetch_next()
        batch = self.batch
        return {
            OURS: self.ours.forward,
            TORCH: partial(_embedding_bag, self.weights, batch.keys, batch.offsets),
            **{
                name: partial(module, batch.indices, batch.offsets)
                for name, module in self.modules.items()
            },
        }

    def check(self, outputs: dict[str, Any]) -> None:
        expected = self.workload.pooled(self.weights, self.batch)
        for name, output in (outputs | {TORCH: self.workload.by_sample(outputs[TORCH])}).items():
            require_same(f"the output of {name}", output, expected)


class Backward(Pooled):
    """Ours and FBGEMM's include row-wise Adagrad. PyTorch's stops at the gradient."""

    def __init__(self, rig: Rig, shape: Shape) -> None:
        super().__init__(rig, shape, "rowwise_adagrad", "EXACT_ROWWISE_ADAGRAD", **ADAGRAD)
        self.momentum = torch.zeros(len(self.weights), device=rig.device)

    def next_round(self) -> dict[str, Turn]:
        self.prefetch_next()
        batch, weights = self.batch, self.weights
        size = (self.shape.samples, self.shape.tables * self.shape.dim)
        gradient = whole_numbers(size, 1, weights.dtype, self.workload.device)
        self.bag_gradients = self.workload.by_bag(gradient)
        self.distinct, self.renumbered = torch.unique(batch.keys, return_inverse=True)

        def torch_turn(table: Tensor, keys: Tensor) -> Turn:
            leaf = table.detach().requires_grad_()
            output = _embedding_bag(leaf, keys, batch.offsets)
            return lambda: torch.autograd.grad(output, leaf, self.bag_gradients)[0]

        return {
            OURS: partial(self.ours.backward, gradient),
            TORCH: torch_turn(weights, batch.keys),
            # Spared the zeros of all other rows, which are most of the plain one's time.
            TORCH_DISTINCT: torch_turn(weights[self.distinct], self.renumbered),
            **{
                name: partial(module(batch.indices, batch.offsets).backward, gradient)
                for name, module in self.modules.items()
            },
        }

    def check(self, outputs: dict[str, Any]) -> None:
        rows, dtype = self.distinct, self.weights.dtype
        terms = self.bag_gradients.float().repeat_interleave(self.shape.bag_size, dim=0)
        sums = terms.new_zeros(len(rows), self.shape.dim).index_add_(0, self.renumbered, terms)
        require_same(f"the gradient of {TORCH}", outputs[TORCH][rows], sums.to(dtype))
        require_same(f"the gradient of {TORCH_DISTINCT}", outputs[TORCH_DISTINCT], sums.to(dtype))

        self.momentum[rows] += sums.square().mean(1)
        rates = ADAGRAD["learning_rate"] / (self.momentum[rows].sqrt() + ADAGRAD["eps"])
        self.weights[rows] = (self.weights[rows] - rates[:, None] * sums).to(dtype)

    def finish(self) -> dict[str, Any]:
        trained = {OURS: self.ours.flushed_tables()}
        for name, module in self.modules.items():
            module.flush()
            trained[name] = module.split_embedding_weights()
        tolerance = WEIGHT_TOLERANCES[self.shape.precision]
        for name, tables in trained.items():
            for own, expected in zip(tables, self.weights.chunk(self.shape.tables), strict=True):
                # In pieces, since a comparison takes several times their memory.
                for found, wanted in zip(own.chunk(8), expected.chunk(8)):
                    what = f"the weights of {name}"
                    require_same(what, found.to(wanted.device), wanted, tolerance)
        return {}
