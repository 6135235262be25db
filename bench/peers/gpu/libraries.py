"""Puts FBGEMM's operators in torch.ops.fbgemm."""

import ctypes
import importlib
import mmap
import re
from pathlib import Path

import torch

from peers.contest import ContestError
from peers.gpu import stand_ins

# What scripts/fbgemm-libraries packs, each after those that it links to.
PARTS = ("config", "sparse_async_cumsum", "tbe_utils", "py", "tbe_cache")
LIBRARIES = ("asmjit.so", "fbgemm.so", *(f"fbgemm_gpu_{part}.so" for part in PARTS))
TORCH_RELEASE, CUDA_RELEASE = "2.11.", "13."


def load_fbgemm(folder: Path | None, rehearse: bool) -> str:
    """From the folder, or else the installed package. Says which FBGEMM it is."""
    if folder is None:
        found = _import_package()
    elif missing := [name for name in LIBRARIES if not (folder / name).is_file()]:
        raise ContestError(f"{folder} lacks {missing[0]}; unpack fbgemm.tar.xz there")
    elif _torch_suits_libraries():
        found = _load_libraries(folder)
    elif rehearse:
        found = _define_from_schemas(folder)
    else:
        raise ContestError(
            f"--libraries needs PyTorch {TORCH_RELEASE}x for CUDA {CUDA_RELEASE}x, not "
            f"{torch.__version__}; or install fbgemm-gpu, and leave the flag out"
        )
    if rehearse:
        stand_ins.register()
    return found


def _torch_suits_libraries() -> bool:
    cuda = torch.version.cuda or ""
    return torch.__version__.startswith(TORCH_RELEASE) and cuda.startswith(CUDA_RELEASE)


def _import_package() -> str:
    try:
        return f"{importlib.import_module('fbgemm_gpu').__version__}, installed"
    except ModuleNotFoundError as error:
        raise ContestError(f"{error}: install fbgemm-gpu, or give --libraries") from None


def _load_libraries(folder: Path) -> str:
    try:
        ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        # A container can have the driver without NVML.
        ctypes.CDLL(str(folder / "nvml_stub.so"))
    for name in LIBRARIES:
        torch.ops.load_library(str(folder / name))  # type: ignore[no-untyped-call]
    return "from seven of its libraries"


def _define_from_schemas(folder: Path) -> str:
    """No other PyTorch can load the libraries, but they hold each operator's schema as text."""
    for name in stand_ins.OPERATORS:
        part = "tbe_cache" if "cache" in name else "py"
        schema = _schema_in(folder / f"fbgemm_gpu_{part}.so", name)
        torch.library.define(f"fbgemm::{name}", schema)
    return "as the schemas in its libraries"


def _schema_in(library: Path, operator: str) -> str:
    name = operator.encode()
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        # The name comes first, which makes the search fast.
        if found := re.search(rb"%s(?<!\w%s)(\(Tensor[^\0]* -> [^\0]*)" % (name, name), content):
            return found[1].decode()
    raise ContestError(f"{library} has no schema for {operator}")
