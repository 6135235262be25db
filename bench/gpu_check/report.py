"""What comes back: the report, and beside it the results' JSON and one trace."""

import gzip
import json
from collections.abc import Sequence
from pathlib import Path

from .step import Attempt

MAX_FILE_BYTES = 16 << 20
# Small enough that all steps' logs together fit in a file.
_MAX_LOG_BYTES = 1 << 20


def _replace(path: Path, content: bytes) -> None:
    temporary = path.with_name(path.name + ".tmp")
    temporary.write_bytes(content)
    temporary.replace(path)


def _shortened(log: Sequence[str]) -> bytes:
    text, half = "\n".join(log).encode(errors="replace"), _MAX_LOG_BYTES // 2
    return text if len(text) <= 2 * half else text[:half] + b"\n[cut short]\n" + text[-half:]


class Report:
    """It is written again after each step, so a run that is cut off leaves what it had."""

    def __init__(self, path: Path, work: Path, heading: Sequence[str]) -> None:
        self.summary = list(heading)
        self._path = path
        self._work = work
        self._details: list[bytes] = []
        self._results_path = path.with_name(path.stem + ".results.json")
        self._trace_path = path.with_name(path.stem + ".trace.json.gz")
        self.write("UNFINISHED")
        # An earlier run's must not pass for this one's.
        self._results_path.unlink(missing_ok=True)
        self._trace_path.unlink(missing_ok=True)

    def say(self, *lines: str) -> None:
        print(*lines, sep="\n", flush=True)
        self.summary.extend(lines)

    def add(self, attempt: Attempt) -> None:
        self.say(*attempt.summary())
        if attempt.log:
            self._details.append(_shortened([f"=== {attempt.name}", *attempt.log]))
        self.write("UNFINISHED")

    def write(self, verdict: str) -> None:
        notes = [*self._keep_results(), *self._keep_trace()]
        top = "\n".join([*self.summary, "", *notes, f"Verdict: {verdict}"])
        _replace(self._path, b"\n\n".join([top.encode(errors="replace"), *self._details]) + b"\n")

    def _keep_results(self) -> list[str]:
        results = {}
        for path in sorted(self._work.glob("results/*.json")):
            try:
                results[path.stem] = json.loads(path.read_text())
            except ValueError:
                results[path.stem] = {"error": "the file is not JSON"}
        if not results:
            return []
        return [self._keep("Results", self._results_path, json.dumps(results).encode())]

    def _keep_trace(self) -> list[str]:
        traces = sorted(self._work.glob("traces/*/*.json"))
        if not traces:
            return []
        content = gzip.compress(traces[0].read_bytes(), compresslevel=3)
        return [self._keep(f"Trace of {traces[0].stem}", self._trace_path, content)]

    @staticmethod
    def _keep(what: str, path: Path, content: bytes) -> str:
        if len(content) >= MAX_FILE_BYTES:
            path.unlink(missing_ok=True)
            return f"{what}: left out, at {len(content) >> 20} MiB"
        _replace(path, content)
        return f"{what}: {path.name}"
