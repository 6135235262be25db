"""Checks embcache on this host's GPU. Exits with 1 if a step fails; a missed target does not."""

import argparse
import json
import os
import signal
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from . import correctness, sanitizers, timing
from .bundle import Bundle
from .process import Failure, output_of
from .report import Report
from .step import Attempt, run_steps

PARTS = {"correctness": correctness.steps, "sanitizers": sanitizers.steps, "timing": timing.steps}
# These three, and a second to end each step, are under four minutes.
SECONDS_TO_FIND_THE_CARD = 12
SECONDS_A_PART = 215
SECONDS_TO_JUDGE = 3


def _parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="run",
        usage="run [--rehearse] [--managed] [--only NAME] [PART...] [REPORT]",
        description=__doc__,
        allow_abbrev=False,
    )
    parser.add_argument(
        "words",
        nargs="*",
        metavar="PART, REPORT",
        help=f"{', '.join(PARTS)} (default: all), and a file (default: gpu-check-report.txt)",
    )
    parser.add_argument("--rehearse", action="store_true", help="check the bundle, on the CPU")
    parser.add_argument("--managed", action="store_true", help="also test and time managed memory")
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="NAME",
        help="a test, target or step, with * for any text; may be repeated",
    )
    arguments = parser.parse_intermixed_args(words)
    arguments.parts = [part for part in PARTS if part in arguments.words]
    files = [word for word in arguments.words if word not in PARTS]
    if len(files) > 1:
        parser.error(f"{files[0]} is not one of {', '.join(PARTS)}")
    arguments.report = Path(files[0] if files else "gpu-check-report.txt")
    if not arguments.report.name or arguments.report.is_dir():
        parser.error(f"the report cannot be {arguments.report}, which is a folder")
    return arguments


def _find_card(bundle: Bundle, report: Report) -> bool:
    attempt = Attempt("find the card", time.monotonic() + SECONDS_TO_FIND_THE_CARD)
    path = bundle.work / "context.json"
    dry_run = bundle.command(bundle.path_of("embcache"), "bench", "cache", "--dry-run")
    dry_run = dry_run.plus("--backend", bundle.backend, "--json", path)
    try:
        output_of(dry_run, attempt.log, attempt.deadline)
    except (Failure, OSError) as why:
        attempt.failures.append(f"{why}: {attempt.log[-1]}")
        report.add(attempt)
        return False
    context = json.loads(path.read_text())["context"]
    card = context.pop("gpu") or "none"
    details = (f"  {name}: {value}" for name, value in context.items() if name != "dry_run")
    report.say(f"Card: {card}", *details)
    return True


def _run_parts(bundle: Bundle, arguments: argparse.Namespace, report: Report) -> bool:
    has_passed, has_run = True, False
    for part in arguments.parts or PARTS:
        report.say("", f"## {part}")
        attempts = []
        for attempt in run_steps(PARTS[part](bundle), SECONDS_A_PART, arguments.only):
            report.add(attempt)
            attempts.append(attempt)
        did_anything = any(attempt.did_anything() for attempt in attempts)
        has_run |= did_anything
        has_passed &= not any(attempt.failures for attempt in attempts)
        if arguments.parts and not arguments.only and not did_anything:
            report.say(f"FAILED: none of {part} could run")
            has_passed = False
        if part == "timing":
            attempt = Attempt("judge", time.monotonic() + SECONDS_TO_JUDGE)
            report.say("", *timing.judge(bundle, attempt))
            has_passed &= not attempt.failures
    if arguments.only and not has_run:
        report.say("", f"FAILED: nothing that can run here is named {' or '.join(arguments.only)}")
    return has_passed and has_run


def main(root: Path, words: Sequence[str]) -> int:
    arguments = _parse(words)
    os.environ.pop("EMBCACHE_TEST_MANAGED", None)
    # The programs have sessions of their own, so only unwinding ends them.
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda number, frame: sys.exit(128 + number))
    heading = ["embcache GPU check"]
    if arguments.rehearse:
        heading.append("A REHEARSAL on the CPU back end. No figure below is from a GPU.")
    print(*heading, sep="\n")
    with tempfile.TemporaryDirectory() as work:
        bundle = Bundle(root, Path(work), arguments.rehearse, arguments.managed)
        try:
            report = Report(arguments.report, bundle.work, heading)
        except OSError as error:
            print(f"run: cannot write {arguments.report}: {error.strerror}", file=sys.stderr)
            return 2
        has_passed = _find_card(bundle, report) and _run_parts(bundle, arguments, report)
        verdict = "passed" if has_passed else "FAILED"
        report.write(verdict)
    print(f"\nVerdict: {verdict}\nWrote {arguments.report}")
    return 0 if has_passed else 1
