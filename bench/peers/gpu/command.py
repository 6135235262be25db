"""Times embcache's CUDA kernels beside FBGEMM's and PyTorch's, and compares what they do."""

import argparse
import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from peers.contest import ContestError
from peers.gpu import report
from peers.gpu.rows import ROWS
from peers.gpu.supervisor import Worker

START_SECONDS = 300
# A row takes a few, but FBGEMM's module takes long to load its kernels and to build a large cache.
ROW_SECONDS, ROW_SECONDS_WITH_MODULES = 45, 300


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/peers",
        description=__doc__,
        epilog="python3 needs PyTorch and embcache, and fbgemm-gpu unless --libraries is given. "
        "docs/performance.md gives the method.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--gpu", action="store_true", required=True)
    add("--list", action="store_true", help="print the rows")
    add("--only", "--rows", metavar="ROWS", action="append", help="a comma list (default: all)")
    add("--json", metavar="FILE", help="write the results to this file; - is standard output")
    add("--libraries", metavar="DIR", type=Path, help="scripts/fbgemm-libraries' archive, unpacked")
    add("--rehearse", action="store_true", help="make every call and check, small, on the CPU")
    add("--seed", type=int, default=42)
    flags = parser.parse_args()

    flags.only = list(dict.fromkeys(",".join(flags.only or ROWS).lower().split(",")))
    for name in flags.only:
        if name not in ROWS:
            parser.error(f"--only: {name!r} is not one of {', '.join(ROWS)}")
    if not 0 <= flags.seed < 2**64:
        parser.error("--seed must be from 0 to 2^64 - 1")
    if flags.libraries is not None and not flags.libraries.is_dir():
        parser.error(f"--libraries: {flags.libraries} is not a folder")
    if flags.json not in (None, "-"):
        path = Path(flags.json).resolve()
        if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            parser.error(f"--json: cannot write {flags.json}")
    return flags


def results(flags: argparse.Namespace, context: report.Json) -> Iterator[report.Json]:
    """One for each row. Fills the context in."""
    has_modules = flags.libraries is None
    limit = ROW_SECONDS_WITH_MODULES if has_modules else ROW_SECONDS
    worker, why_no_worker = None, None
    for name in flags.only:
        if worker is None and why_no_worker is None:
            try:
                worker = Worker()
                context |= worker.call(
                    START_SECONDS, "peers.gpu.worker:start", flags.libraries, flags.rehearse
                )
            except ContestError as error:
                worker, why_no_worker = None, str(error)
                print(f"peers: {error}", file=sys.stderr)
        result = {"row": name, "backend": "cpu" if flags.rehearse else "cuda", "verified": False}
        if worker is None:
            yield result | {"error": why_no_worker}
            continue
        print(f"{name}: ", end="", file=sys.stderr, flush=True)
        started = time.monotonic()
        try:
            arguments = (name, has_modules, flags.rehearse, flags.seed)
            result |= worker.call(limit, "peers.gpu.worker:measure", *arguments)
            result["verified"] = True
            print(f"done in {time.monotonic() - started:.1f} s", file=sys.stderr)
        except ContestError as error:
            worker, result["error"] = None, str(error)
            # The cause of an error that no check raised is the worker's traceback.
            trace = error.__cause__.__cause__ if error.__cause__ else None
            print(f"FAILED: {error}{trace or ''}", file=sys.stderr)
        yield result
    if worker is not None:
        worker.close()


def main() -> int:
    flags = parse_flags()
    if flags.list:
        print(*ROWS, sep="\n")
        return 0
    found: report.Json = {"context": {}, "results": []}

    def save() -> None:
        if flags.json not in (None, "-"):
            Path(flags.json).write_text(json.dumps(found, indent=2) + "\n")

    save()  # An earlier run's must not pass for this one's.
    for result in results(flags, found["context"]):
        found["results"].append(result)
        save()  # After each row, since the run may be cut short.
    if found["context"]:
        print(report.text(found), file=sys.stderr if flags.json == "-" else sys.stdout, flush=True)
    if flags.json == "-":
        print(json.dumps(found))
    return 0 if all(result["verified"] for result in found["results"]) else 1
