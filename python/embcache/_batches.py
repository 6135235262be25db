"""The forms that a batch of `replay` and `plan` can take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _arrays


class FlatBatch(NamedTuple):
    """Table-major, with int32 or int64 arrays."""

    indices: NDArray[Any]
    offsets: NDArray[Any]
    # For each table, whether its ids were uint64. One stands for all where the tables are unknown.
    is_unsigned: list[bool]
    tables: int | None


def flattened(batch: Any, columns: Sequence[str | int] | None) -> FlatBatch:
    if columns is not None:
        return _joined([_bags(f"column {name!r}", _column(batch, name)) for name in columns])
    if isinstance(batch, (tuple, list)):
        # A third array is weights or lengths, which no counter depends on.
        if len(batch) not in (2, 3):
            raise ValueError(
                f"expected (indices, offsets), not {len(batch)} items; or give columns"
            )
        indices, offsets = _ids("indices", batch[0], [1]), _ids("offsets", batch[1], [1])
        return FlatBatch(_signed(indices), _signed(offsets), [indices.dtype == np.uint64], None)
    if not isinstance(batch, np.ndarray) and not _arrays.is_tensor(batch):
        raise TypeError(
            f"expected (indices, offsets) or an array, not {type(batch).__name__}; or give columns"
        )
    ids = _ids("the array", batch, [1, 2, 3])
    if ids.ndim > 1 and ids.shape[1] == 0:
        raise ValueError(f"the array has no table: its shape is {ids.shape}")
    return _joined(
        [_bags("the array", table) for table in (ids.swapaxes(0, 1) if ids.ndim > 1 else [ids])]
    )


def _column(batch: Any, name: str | int) -> Any:
    try:
        return batch[name]
    except (IndexError, KeyError, TypeError, ValueError):
        raise ValueError(f"there is no column {name!r} in this {type(batch).__name__}") from None


def _bags(name: str, column: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """A column's ids, and the length of each sample's bag."""
    if hasattr(column, "combine_chunks"):
        column = column.combine_chunks()
    # Arrow's arrays, where a null is an empty bag.
    if hasattr(column, "value_lengths"):
        return _ids(name, column.flatten(), [1]), np.asarray(column.value_lengths().fill_null(0))
    if hasattr(column, "drop_null"):
        return _ids(name, column.drop_null(), [1]), np.asarray(column.is_valid())

    if isinstance(column, (list, tuple)) or getattr(column, "dtype", None) == np.dtype(object):
        bags = [_ids(name, [] if bag is None else bag, [0, 1]).reshape(-1) for bag in column]
        ids = [bag for bag in bags if len(bag)] or [np.empty(0, np.int64)]
        if any(bag.dtype == np.uint64 for bag in ids):
            ids = [bag.astype(np.uint64) for bag in ids]
        return np.concatenate(ids), np.array([len(bag) for bag in bags], np.int64)
    equal_bags = _ids(name, column, [1, 2])
    size = equal_bags.shape[1] if equal_bags.ndim == 2 else 1
    return equal_bags.reshape(-1), np.full(len(equal_bags), size)


def _joined(tables: list[tuple[NDArray[Any], NDArray[Any]]]) -> FlatBatch:
    samples = [len(lengths) for _, lengths in tables]
    if len(set(samples)) > 1:
        raise ValueError(f"the columns differ in length: {samples}")
    lengths = np.concatenate([np.zeros(1, np.int64), *(lengths for _, lengths in tables)])
    return FlatBatch(
        np.concatenate([_signed(ids) for ids, _ in tables]),
        np.cumsum(lengths),
        [ids.dtype == np.uint64 for ids, _ in tables],
        len(tables),
    )


def _ids(name: str, value: Any, ndims: list[int]) -> NDArray[Any]:
    if _arrays.is_tensor(value):
        if value.is_floating_point():
            raise TypeError(f"{name} must hold integers, not {_arrays.dtype_of(value)}")
        value = value.cpu()
    ids = np.asarray(value)
    if ids.size == 0:
        ids = np.empty(ids.shape, np.int64)
    if ids.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {ids.dtype}")
    if ids.ndim not in ndims:
        allowed = _arrays.one_of([f"{ndim}-D" for ndim in ndims])
        raise ValueError(f"{name} must be {allowed}, not of shape {ids.shape}")
    return ids if ids.dtype.isnative else ids.astype(ids.dtype.newbyteorder())


def _signed(ids: NDArray[Any]) -> NDArray[Any]:
    return np.require(ids, np.int32 if ids.dtype == np.int32 else np.int64, ("C", "A"))
