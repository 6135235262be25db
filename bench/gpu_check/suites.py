"""Runs a program's tests so that a hang or a crash names its test, and the rest still run."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .process import Command, Process, output_of
from .step import Attempt

# GoogleTest's lines, which pytest_progress.py prints too.
_START = re.compile(r"\[ RUN +\] (.+)")
_END = re.compile(r"\[ +(OK|FAILED|SKIPPED) +\] ")
_SANITIZER_FINDING = re.compile(r"(?<!=)={9} (?!COMPUTE-SANITIZER|\w+ SUMMARY)(\S.*)")


@dataclass(frozen=True)
class Suite:
    command_for: Callable[[Sequence[str]], Command]  # That runs just these tests.
    seconds_a_test: float
    is_sanitized: bool = False


def list_gtests(program: Command, pattern: str, attempt: Attempt) -> list[str]:
    listing = program.plus("--gtest_list_tests", f"--gtest_filter={pattern}")
    names, suite = [], ""
    for line in output_of(listing, attempt.log, attempt.deadline):
        if line.startswith("  "):
            names.append(suite + line.split()[0])
        elif line:
            suite = line.split()[0]
    attempt.log.clear()
    return names


def gtest_suite(program: Command, seconds_a_test: float, is_sanitized: bool = False) -> Suite:
    return Suite(
        lambda names: program.plus("--gtest_color=no", "--gtest_filter=" + ":".join(names)),
        seconds_a_test,
        is_sanitized,
    )


def run_tests(suite: Suite, names: Sequence[str], attempt: Attempt) -> None:
    left = list(names)
    while left and time.monotonic() < attempt.deadline:
        before = len(left)
        _run_until_a_failure(suite, left, attempt)
        if len(left) == before:
            break
    attempt.failures.extend(f"{name}: not run" for name in left)


def _run_until_a_failure(suite: Suite, left: list[str], attempt: Attempt) -> None:
    """Takes each test that starts out of `left`. A fault can ruin a process's CUDA context."""
    running = finding = None
    place = "before the first test"
    deadline = attempt.deadline_within(suite.seconds_a_test)
    with Process(suite.command_for(left), attempt.log, deadline) as process:
        for line in process.lines():
            if (start := _START.search(line)) and start[1] in left:
                running = start[1]
                left.remove(running)
                process.deadline = attempt.deadline_within(suite.seconds_a_test)
            elif suite.is_sanitized and (found := _SANITIZER_FINDING.search(line)):
                finding = finding or found[1]
            elif running and (end := _END.search(line)):
                if finding or end[1] == "FAILED":
                    attempt.failures.append(f"{running}: {finding or 'failed'}")
                    return
                attempt.passed += end[1] == "OK"
                attempt.skipped += end[1] == "SKIPPED"
                place, running = f"after {running}", None
                process.deadline = attempt.deadline_within(suite.seconds_a_test)
        faults = [fault for fault in (process.fault(), finding) if fault]
    if running or faults:
        attempt.failures.append(f"{running or place}: {'; '.join(faults) or 'the program ended'}")
