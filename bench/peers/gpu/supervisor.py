"""Keeps the rows in a process apart, so that a hang, a crash or a broken context costs one row."""

import multiprocessing
import os
import pkgutil
import signal
import threading
from concurrent import futures
from typing import Any

from peers.contest import ContestError


def _call(function: str, *arguments: object) -> Any:
    return pkgutil.resolve_name(function)(*arguments)


def _end_with_parent() -> None:
    """Or a run that is killed would leave the GPU's memory taken."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class Worker:
    """After a call has failed, the process is gone."""

    def __init__(self) -> None:
        # A fork could not use CUDA.
        spawn = multiprocessing.get_context("spawn")
        self._pool = futures.ProcessPoolExecutor(1, spawn, _end_with_parent)
        self._process = self._pool.submit(os.getpid).result()

    def call(self, seconds: float, function: str, *arguments: object) -> Any:
        """`function` is module:name, which spares this process the imports."""
        future = self._pool.submit(_call, function, *arguments)
        if not futures.wait([future], seconds).done:
            os.kill(self._process, signal.SIGKILL)
            # A process that hangs in the driver may take long to die.
            self._pool.shutdown(wait=False)
            raise ContestError(f"it did not end within {seconds:g} s")
        error = future.exception()
        if error is None:
            return future.result()
        self.close()
        if isinstance(error, futures.BrokenExecutor):
            raise ContestError("its process crashed")
        if isinstance(error, ContestError):
            raise ContestError(str(error))
        raise ContestError(f"{type(error).__name__}: {error}") from error

    def close(self) -> None:
        self._pool.shutdown()
