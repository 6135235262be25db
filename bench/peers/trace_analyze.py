"""Whole processes that read a Kineto trace and break its time down."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from peers.contest import Contest, ContestError, Settings, Turn
from peers.figures import OURS


class TraceAnalyze(Contest):
    work = 1
    rounds = 3
    warms_up = False

    def __init__(self, settings: Settings, threads: int) -> None:
        self.settings = settings
        self.cores = sorted(os.sched_getaffinity(0))[:threads]
        # Leaves the peer's modules compiled, and all files in the page cache.
        subprocess.run([sys.executable, "-c", "import peers.hta_analyze"], check=True)
        Path(settings.trace).read_bytes()

    def _output_of(self, *command: str) -> Any:
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, self.cores),
        )
        if done.returncode != 0:
            raise ContestError(f"{command[0]} failed:\n{done.stderr}")
        return json.loads(done.stdout)

    def next_round(self) -> dict[str, Turn]:
        embcache, trace = self.settings.embcache, self.settings.trace
        return {
            OURS: lambda: self._output_of(embcache, "trace", "analyze", trace, "--json", "-"),
            "Holistic Trace Analysis": lambda: self._output_of(
                sys.executable, "-m", "peers.hta_analyze", trace
            ),
        }

    def agrees(self, ours: Any, theirs: Any) -> bool:
        # The peer leaves out the kernels whose launch is not in the trace, so no sum is the same.
        own = ours["traces"][0]
        is_close = math.isclose(own["total_ns"], theirs["total_ns"], rel_tol=0.01)
        return is_close and bool(own["kernels"][0]["name"] == theirs["longest"])
