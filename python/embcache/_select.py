"""FBGEMM's group_index_select_dim0, and its gradient."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from . import _arrays, _core
from ._arrays import INDEX_TYPES, VALUE_TYPES, Array, ArrayT


def group_index_select_dim0(
    input_group: Sequence[ArrayT], indices_group: Sequence[Array], *, check: bool = False
) -> list[ArrayT]:
    """Returns [input[indices] for each pair]; each output is an array or a tensor, as its input is.

    The inputs share a dtype, and so do the indices. Indices on the CPU are always checked, and
    those on a GPU with `check=True`; otherwise a bad one gives a row of zeros.
    """
    inputs, indices = checked_groups(input_group, indices_group)
    for g, value in enumerate(input_group):
        _arrays.refuse_autograd(f"input_group[{g}]", value)
    outputs: list[Any] = select(inputs, indices, check)
    return outputs


def checked_groups(input_group: Any, indices_group: Any) -> tuple[list[Array], list[Array]]:
    for name, group in ("input_group", input_group), ("indices_group", indices_group):
        if not isinstance(group, Sequence):
            raise TypeError(f"{name} must be a list of arrays, not {type(group).__name__}")
    if len(input_group) != len(indices_group):
        raise ValueError(
            f"indices_group has {len(indices_group)} arrays, but input_group has {len(input_group)}"
        )
    inputs: list[Array] = []
    indices: list[Array] = []
    device = None
    for g, (values, rows) in enumerate(zip(input_group, indices_group)):
        inputs.append(
            _arrays.checked(f"input_group[{g}]", values, VALUE_TYPES.values(), device=device)
        )
        if inputs[g].ndim == 0:
            raise ValueError(f"input_group[{g}] must have a dimension to select from")
        device = device or _arrays.device_of(inputs[0])
        indices.append(
            _arrays.checked(f"indices_group[{g}]", rows, INDEX_TYPES, ndim=1, device=device)
        )
    for name, group in ("input_group", inputs), ("indices_group", indices):
        dtypes = [_arrays.dtype_of(array) for array in group]
        for g, dtype in enumerate(dtypes):
            if dtype != dtypes[0]:
                raise ValueError(f"{name}[{g}] is {dtype}, but {name}[0] is {dtypes[0]}")
    return inputs, indices


def select(inputs: Sequence[Array], indices: Sequence[Array], check: bool) -> list[Array]:
    if not inputs:
        return []
    device = _arrays.device_of(inputs[0])
    outputs = _empty_like(inputs, [len(rows) for rows in indices])
    with _arrays.current_stream(device) as stream:
        _core.select(
            _arrays.ordinal_of(device),
            _lend_matrices(inputs),
            _lend_indices(indices, device),
            _lend_matrices(outputs),
            bool(check) or device == "cpu",
            stream,
        )
    return outputs


def select_backward(
    gradients: Sequence[Array], indices: Sequence[Array], input_rows: Sequence[int]
) -> list[Array]:
    device = _arrays.device_of(gradients[0])
    sums = _empty_like(gradients, input_rows)
    with _arrays.current_stream(device) as stream:
        _core.select_backward(
            _arrays.ordinal_of(device),
            _lend_matrices(gradients),
            _lend_indices(indices, device),
            _lend_matrices(sums),
            lambda size: _arrays.lend(_arrays.empty(gradients[0], [size], "uint8")),
            stream,
        )
    return sums


def _empty_like(arrays: Sequence[Array], rows: Sequence[int]) -> list[Array]:
    dtype = _arrays.dtype_of(arrays[0])
    return [
        _arrays.empty(like, (count, *like.shape[1:]), dtype) for like, count in zip(arrays, rows)
    ]


def _lend_matrices(arrays: Sequence[Array]) -> list[Any]:
    return [_arrays.lend(_arrays.as_matrix(array)) for array in arrays]


def _lend_indices(indices: Sequence[Array], device: str) -> list[Any]:
    if device != "cpu" and len(indices) > 1:
        # Back to back, they take one launch for all groups.
        indices = sys.modules["torch"].cat(indices).split([len(rows) for rows in indices])
    return [_arrays.lend(_arrays.contiguous(rows)) for rows in indices]
