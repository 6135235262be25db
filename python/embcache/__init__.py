"""Embedding caches with FBGEMM's counters, over NumPy arrays and PyTorch tensors.

This never imports PyTorch. `embcache.torch` does, and adds autograd.
"""

from . import _core
from ._cache import EmbeddingCache, UVMCacheStatsIndex
from ._commands import analyze_trace, plan, replay
from ._select import group_index_select_dim0

__all__ = [
    "EmbeddingCache",
    "UVMCacheStatsIndex",
    "analyze_trace",
    "group_index_select_dim0",
    "plan",
    "replay",
]
__version__: str = _core.version()
