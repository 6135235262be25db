"""Programs that may hang or crash, read line by line and never waited for without a limit."""

import contextlib
import os
import select
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

# One that is stuck in the driver may outlive even SIGKILL.
SECONDS_TO_DIE = 1


@dataclass(frozen=True)
class Command:
    words: Sequence[str | Path]
    variables: Mapping[str, str] = field(default_factory=dict)

    def plus(self, *words: str | Path, **variables: str) -> "Command":
        return Command([*self.words, *words], {**self.variables, **variables})


class Process:
    """Its output goes to `log` as it is read. Leaving the `with` ends it, children and all."""

    def __init__(self, command: Command, log: list[str], deadline: float) -> None:
        self.deadline = deadline  # On time.monotonic(). The reader may move it.
        self._log = log
        log.append("$ " + shlex.join(map(str, command.words)))
        self._child = subprocess.Popen(
            command.words,
            env={**os.environ, "PYTHONUNBUFFERED": "1", **command.variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(SECONDS_TO_DIE)
        assert self._child.stdout
        self._child.stdout.close()

    def lines(self) -> Iterator[str]:
        """Until the output ends or the deadline passes."""
        assert self._child.stdout
        pipe, rest = self._child.stdout.fileno(), b""
        while self._seconds_left() > 0 and select.select([pipe], [], [], self._seconds_left())[0]:
            if not (chunk := os.read(pipe, 1 << 16)):
                break
            *whole, rest = (rest + chunk).split(b"\n")
            yield from map(self._logged, whole)
        if rest:
            yield self._logged(rest)

    def fault(self) -> str | None:
        """How it ended badly, if it did. For after `lines`."""
        try:
            status = self._child.wait(self._seconds_left())
        except subprocess.TimeoutExpired:
            return "timed out"
        if status < 0:
            return f"crashed: {signal.strsignal(-status)}"
        return f"exit status {status}" if status else None

    def _seconds_left(self) -> float:
        return max(0, self.deadline - time.monotonic())

    def _logged(self, line: bytes) -> str:
        self._log.append(line.decode(errors="replace"))
        return self._log[-1]


class Failure(Exception):
    """Says why."""


def output_of(command: Command, log: list[str], deadline: float) -> list[str]:
    """Raises Failure unless it ends well."""
    if time.monotonic() >= deadline:
        raise Failure("no time left")
    with Process(command, log, deadline) as process:
        lines = list(process.lines())
        if fault := process.fault():
            raise Failure(fault)
    return lines
