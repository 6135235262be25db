"""FBGEMM's training module, which only a whole installation has."""

import importlib
from typing import Any

import torch
from torch import Tensor

from peers.gpu.rows import Shape


def training_modules(
    shape: Shape, weights: Tensor, optimizer: str, **options: Any
) -> dict[str, Any]:
    """By name: one behind a cache over host-mapped weights, and one with the weights in HBM."""
    training = importlib.import_module("fbgemm_gpu.split_table_batched_embeddings_ops_training")
    places, devices = training.EmbeddingLocation, training.ComputeDevice
    if weights.device.type == "cpu":
        placements = {"on the CPU": (places.HOST, devices.CPU)}
    else:
        placements = {
            "cached": (places.MANAGED_CACHING, devices.CUDA),
            "in HBM": (places.DEVICE, devices.CUDA),
        }
    precision = training.SparseType(shape.precision)
    modules = {}
    for name, placement in placements.items():
        module = training.SplitTableBatchedEmbeddingBagsCodegen(
            [(shape.rows, shape.dim, *placement)] * shape.tables,
            weights_precision=precision,
            output_dtype=precision,
            optimizer=training.OptimType[optimizer],
            stochastic_rounding=False,
            # A launch of its own, which would be timed.
            bounds_check_mode=training.BoundsCheckMode.NONE,
            # In spite of the placement's name, this allocates no managed memory.
            uvm_host_mapped=True,
            device=weights.device,
            **options,
        )
        for own, table in zip(module.split_embedding_weights(), weights.chunk(shape.tables)):
            torch.add(table, 0, out=own)
        modules[f"fbgemm TBE, {name}"] = module
    return modules
