"""The kernels' tests under each of compute-sanitizer's tools."""

import os
import shutil
from functools import partial

from .bundle import Bundle
from .step import Attempt, Step, Unavailable
from .suites import gtest_suite, list_gtests, run_tests

_SECONDS_A_TEST = 35
_TOO_LONG = "*4GiB*:*Large*"
# For the kernels that have shared memory or barriers.
_COOPERATING = (
    "HitStatistics.*:*.Any*:Prefetch.Every*:Prefetch.Staged*:Lookup.EveryWidth*:*LongRow*"
)
_TESTS_OF_TOOL = {"memcheck": "*", "racecheck": _COOPERATING, "synccheck": _COOPERATING}


def steps(bundle: Bundle) -> list[Step]:
    # A rehearsal must not read as the tool's own verdict.
    name = "{}-tests-without-the-tool" if bundle.is_rehearsal else "{}"
    return [Step(name.format(tool), 70, partial(_run, bundle, tool)) for tool in _TESTS_OF_TOOL]


def _find_sanitizer() -> str:
    toolkit = os.path.join(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    if path := shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit):
        return path
    raise Unavailable("compute-sanitizer is not on the PATH")


def _run(bundle: Bundle, tool: str, attempt: Attempt) -> None:
    tests = bundle.command(bundle.path_of("kernel_tests"))
    # One that is asked for by name runs under every tool.
    pattern = f"{_TESTS_OF_TOOL[tool]}-{_TOO_LONG}" if attempt.wants_all() else "*"
    names = [
        name
        for name in list_gtests(tests, pattern, attempt)
        if name.endswith(f"/{bundle.target}") and attempt.wants(name, name.rpartition("/")[0])
    ]
    if names and not bundle.is_rehearsal:
        # The library turns each API error into an exception, and some tests ask for one.
        options = ["--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"]
        tests = bundle.command(_find_sanitizer(), *options, *tests.words)
    tests = tests.plus(RC_PARAMS=f"seed=1 max_success={1 if bundle.is_rehearsal else 10}")
    run_tests(gtest_suite(tests, _SECONDS_A_TEST, is_sanitized=True), names, attempt)
