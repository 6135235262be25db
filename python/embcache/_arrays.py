"""NumPy arrays and PyTorch tensors, checked and lent to the C++ side through DLPack."""

from __future__ import annotations

import functools
import itertools
import math
import sys
import weakref
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, Union

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

Array: TypeAlias = Union[NDArray[Any], "torch.Tensor"]
ArrayT = TypeVar("ArrayT", NDArray[Any], "torch.Tensor")

INDEX_TYPES = ("int32", "int64")
VALUE_TYPES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}

_storage_serials: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_serials = itertools.count()


def is_tensor(value: object) -> bool:
    module = sys.modules.get("torch")
    return module is not None and isinstance(value, module.Tensor)


def dtype_of(array: Array) -> str:
    return _name_of(array.dtype)


# NumPy takes microseconds to spell a type.
@functools.lru_cache(maxsize=64)
def _name_of(dtype: Hashable) -> str:
    return str(dtype).removeprefix("torch.")


def device_of(array: Array) -> str:
    return "cpu" if isinstance(array, np.ndarray) else str(array.device)


def ordinal_of(device: str) -> int | None:
    return None if device == "cpu" else int(device.removeprefix("cuda:"))


def one_of(names: Collection[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last


def checked(
    name: str,
    value: Any,
    dtypes: Collection[str],
    *,
    ndim: int | None = None,
    device: str | None = None,
) -> Array:
    """The same memory as an array or a tensor, or an error that names the argument."""
    array = _as_array(name, value)
    if dtype_of(array) not in dtypes:
        raise TypeError(f"{name} must be {one_of(dtypes)}, not {dtype_of(array)}")
    if ndim is not None and array.ndim != ndim:
        raise ValueError(f"{name} must be {ndim}-D, not of shape {tuple(array.shape)}")
    if device is not None and device_of(array) != device:
        raise ValueError(f"{name} must be on {device}, not {device_of(array)}")
    return array


def _as_array(name: str, value: Any) -> Array:
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if is_tensor(value):
        tensor: torch.Tensor = value
        if tensor.layout != sys.modules["torch"].strided or tensor.is_nested:
            raise TypeError(f"{name} must be a dense tensor")
        if tensor.device.type not in ("cpu", "cuda"):
            raise ValueError(f"{name} must be on cpu or cuda, not {tensor.device}")
        return tensor.detach().resolve_neg()
    try:
        return np.from_dlpack(value)
    except (AttributeError, BufferError, RuntimeError, TypeError, ValueError) as error:
        raise TypeError(
            f"{name} must be a NumPy array, a PyTorch tensor or a DLPack array in host memory, "
            f"not {type(value).__name__}"
        ) from error


def refuse_autograd(name: str, value: Any) -> None:
    if is_tensor(value) and value.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise ValueError(f"{name} requires a gradient: use embcache.torch, or detach it")


def contiguous(array: Array) -> Array:
    """A copy only where the elements are not back to back."""
    if isinstance(array, np.ndarray):
        return np.require(array, requirements=("C", "A"))
    return array.contiguous()


def as_matrix(array: Array) -> Array:
    """A row for each entry of the first dimension. The rows may lie any distance apart."""
    matrix = array.reshape(array.shape[0], math.prod(array.shape[1:]))
    if isinstance(matrix, np.ndarray):
        row_step, column_step = (step / matrix.itemsize for step in matrix.strides)
        is_usable = matrix.flags.aligned and row_step >= 0 and column_step == 1
    else:
        is_usable = matrix.stride(1) == 1
    return matrix if is_usable else contiguous(matrix)


def empty(like: Array, shape: Sequence[int], dtype: str) -> Array:
    """In the same library as `like`, and on its device."""
    if isinstance(like, np.ndarray):
        return np.empty(shape, dtype)
    return like.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype))


def lend(array: Array) -> Any:
    """What one call of the C++ side takes for the array."""
    if isinstance(array, np.ndarray):
        return array
    module = sys.modules["torch"]
    if array.is_cuda:
        # If the tensor came from another stream, its memory must outlast the work on this one.
        array.record_stream(module.cuda.current_stream(array.device))
    # Unlike __dlpack__, this orders no streams in any version. The work goes to the current one.
    return module.utils.dlpack.to_dlpack(array)


def stamp_of(*tensors: Any) -> tuple[int, bool]:
    """A number for the contents that does not read them, and whether a write would change it."""
    parts = [
        (
            # An address would not do: the allocator soon gives a freed one to another batch.
            _storage_serials.setdefault(tensor.untyped_storage(), next(_serials)),
            tensor.storage_offset(),
            tensor.shape,
            tensor.stride(),
            tensor.dtype,
            None if tensor.is_inference() else tensor._version,
        )
        for tensor in tensors
    ]
    return hash(tuple(parts)), not any(tensor.is_inference() for tensor in tensors)


@contextmanager
def current_stream(device: str) -> Iterator[int]:
    """Makes a GPU current, and gives the handle of the caller's stream on it. 0 for the CPU."""
    if device == "cpu":
        yield 0
        return
    cuda = sys.modules["torch"].cuda
    with cuda.device(device):
        if cuda.is_current_stream_capturing():
            raise RuntimeError(
                "embcache cannot be captured in a CUDA graph, since its calls allocate and wait "
                "for earlier ones; call it outside the graph"
            )
        yield cuda.current_stream().cuda_stream
