"""The tests that need a GPU, and the benchmarks that a user runs first."""

from functools import partial

from . import jobs
from .bundle import Bundle
from .process import output_of
from .step import Attempt, Step, Unavailable
from .suites import Suite, gtest_suite, list_gtests, run_tests

# Each is short of its step's time, so that a hang leaves time for the other tests.
_SECONDS_A_TEST = 20
_SECONDS_A_KERNEL_TEST = 35
_SECONDS_A_PYTHON_TEST = 30  # The first one imports PyTorch.
_TOO_LONG_TO_REHEARSE = "*Large*:*LongSweep*"
_LISTED = "[ LIST     ] "


def steps(bundle: Bundle) -> list[Step]:
    managed = [Step("managed-job", 10, partial(jobs.run_managed_job, bundle))]
    return [
        Step("doctor", 5, partial(_run_doctor, bundle)),
        Step("cache-job", 15, partial(jobs.run_cache_job, bundle)),
        Step("select-job", 25, partial(jobs.run_select_job, bundle)),
        *(managed if bundle.uses_managed else []),
        Step("bench-tests", 30, partial(_run_gtests, bundle, "bench_tests", _SECONDS_A_TEST)),
        Step(
            "kernel-tests", 80, partial(_run_gtests, bundle, "kernel_tests", _SECONDS_A_KERNEL_TEST)
        ),
        Step("python-tests", 50, partial(_run_python_tests, bundle)),
    ]


def _run_doctor(bundle: Bundle, attempt: Attempt) -> None:
    if attempt.wants_all():
        doctor = bundle.command(bundle.path_of("embcache"), "doctor")
        for line in output_of(doctor, attempt.log, attempt.deadline):
            attempt.passed += line.startswith("ok ")
            if line.startswith("problem ") and not bundle.is_rehearsal:
                attempt.failures.append(" ".join(line.split()[1:]))


def _run_gtests(bundle: Bundle, name: str, seconds_a_test: int, attempt: Attempt) -> None:
    program = bundle.command(bundle.path_of(name))
    pattern = f"*/{bundle.target}"
    if bundle.is_rehearsal:
        program = program.plus(RC_PARAMS="seed=1 max_success=3")
        pattern += "" if attempt.only else f"-{_TOO_LONG_TO_REHEARSE}"
    tests = list_gtests(program, pattern, attempt)
    wanted = [test for test in tests if attempt.wants(test, test.rpartition("/")[0])]
    run_tests(gtest_suite(program, seconds_a_test), wanted, attempt)


def _run_python_tests(bundle: Bundle, attempt: Attempt) -> None:
    try:
        python = bundle.python(attempt.deadline)
    except Unavailable:
        if attempt.wants_all():
            raise
        return
    folder = bundle.work / "python/tests"
    pytest = python.plus(
        *["-m", "pytest", "-p", "gpu_check.pytest_progress", "--tb=short", "--no-summary"],
        folder / "test_traces.py" if bundle.is_rehearsal else folder,
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        GPU_CHECK_DEVICE=bundle.target,
    )
    listing = output_of(pytest.plus("--collect-only"), attempt.log, attempt.deadline)
    attempt.log.clear()
    tests = [line.removeprefix(_LISTED) for line in listing if line.startswith(_LISTED)]
    wanted = [test for test in tests if attempt.wants(test, test.split("::")[1].split("[")[0])]
    suite = Suite(
        lambda names: pytest.plus(GPU_CHECK_TESTS="\n".join(names)), _SECONDS_A_PYTHON_TEST
    )
    run_tests(suite, wanted, attempt)
