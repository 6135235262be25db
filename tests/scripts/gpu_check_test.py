"""The GPU check's runner, on a bundle of fake programs. Nothing here says anything of a GPU."""

import gzip
import importlib
import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "bench"))
cli, correctness, process, report, step, suites, timing = (
    importlib.import_module(f"gpu_check.{name}")
    for name in "cli correctness process report step suites timing".split()
)

# Only a hang takes this long.
PATIENCE = 3


class FakeBundle:
    def __init__(self, folder: Path, patch: pytest.MonkeyPatch) -> None:
        self.root, self.out, self.patch = folder / "build/gpu-check", folder / "out", patch
        self.out.mkdir()
        fakes = Path(__file__).with_name("gpu_check_fakes.py").read_text()
        programs = "targets bin/embcache bin/kernel_tests bin/bench_tests path/compute-sanitizer"
        for path in (self.root / name for name in programs.split()):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"#!{sys.executable} -S\n{fakes}")
            path.chmod(0o755)
        # No interpreter has this version.
        (self.root / "python-0.0.tar.gz").touch()
        self._calls = folder / "calls"
        self.set(PATH=str(self.root / "path"), CUDA_HOME=str(folder), FAKE_CALLS=str(self._calls))
        self.set(FAKE_kernel_tests="Kernels.Any/gpu Kernels.Any/cpu", FAKE_bench_tests="B.One/gpu")
        self.set(FAKE_targets="first one two peers:row\nsecond two three")

    def set(self, **variables: str) -> None:
        for name, value in variables.items():
            self.patch.setenv(name, value)

    def run(self, *words: str) -> tuple[int, list[str]]:
        """The exit status, and the report above its logs."""
        status = cli.main(self.root, [*words, str(self.out / "report.txt")])
        return status, (self.out / "report.txt").read_text().split("\n\n=== ")[0].splitlines()

    def calls_of(self, program: str) -> list[list[Any]]:
        calls = map(json.loads, self._calls.read_text().splitlines())
        return [call for call in calls if call[1] == program]


@pytest.fixture
def bundle(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[FakeBundle]:
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    yield FakeBundle(tmp_path, monkeypatch)
    for number, handler in handlers.items():
        signal.signal(number, handler)


def under(lines: list[str], name: str) -> list[str]:
    """A step's verdict without its time, and its failures."""
    (start,) = (i for i, line in enumerate(lines) if line.startswith(f"{name}: "))
    end = next(i for i in range(start + 1, len(lines)) if not lines[i].startswith("  "))
    verdict = lines[start].removeprefix(f"{name}: ").split("), ")[0]
    return [verdict, *map(str.strip, lines[start + 1 : end])]


@pytest.mark.parametrize("part", cli.PARTS)
def test_a_parts_limits_add_up_to_under_four_minutes(part: str, tmp_path: Path) -> None:
    steps = cli.PARTS[part](cli.Bundle(tmp_path, tmp_path, is_rehearsal=False, uses_managed=True))
    assert sum(each.seconds for each in steps) <= cli.SECONDS_A_PART
    around = cli.SECONDS_TO_FIND_THE_CARD + cli.SECONDS_TO_JUDGE + 3 * process.SECONDS_TO_DIE
    assert cli.SECONDS_A_PART + around < 240


def test_a_step_cannot_take_the_time_that_is_kept_for_later_ones() -> None:
    def fail(attempt: Any) -> None:
        raise KeyError(attempt.name)

    steps = [step.Step(name, seconds, fail) for name, seconds in [("a", 1), ("b", 20), ("c", 300)]]
    a, b, c = step.run_steps(steps, 400, [])
    assert [c.deadline - a.deadline, c.deadline - b.deadline] == pytest.approx([320, 300])
    assert c.failures == ["KeyError('c')"]


def test_the_whole_check_names_the_card_and_brings_back_results_and_a_trace(
    bundle: FakeBundle,
) -> None:
    status, lines = bundle.run()
    assert (status, lines[1], lines[-1]) == (0, "Card: A made-up card", "Verdict: passed")
    assert [line for line in lines if line.startswith("## ")] == [f"## {p}" for p in cli.PARTS]
    assert under(lines, "python-tests")[0].startswith("not run; set EMBCACHE_TEST_PYTHON")
    files = sorted(bundle.out.iterdir())
    assert [f.name for f in files] == ["report.results.json", "report.trace.json.gz", "report.txt"]
    assert set(json.loads(files[0].read_text())) == {
        "cache-job",
        "select-job",
        "one",
        "two",
        "three",
    }
    assert json.loads(gzip.decompress(files[1].read_bytes()))["traceName"] == "cache"
    assert not any("managed" in call for call in bundle.calls_of("embcache"))

    bundle.run("sanitizers")
    assert [path.name for path in bundle.out.iterdir()] == ["report.txt"]


def test_a_hang_a_crash_and_a_failure_name_their_tests_and_the_rest_run(bundle: FakeBundle) -> None:
    names = "First Hangs Second Crashes Exits Skips Fails Third BadEnd"
    bundle.set(FAKE_kernel_tests=" ".join(f"K.{name}/gpu" for name in names.split()))
    bundle.patch.setattr(correctness, "_SECONDS_A_KERNEL_TEST", PATIENCE)
    status, lines = bundle.run("correctness")
    assert (status, lines[-1]) == (1, "Verdict: FAILED")
    assert under(lines, "kernel-tests") == [
        "FAILED (4 passed, 5 failed, 1 skipped",
        "K.Hangs/gpu: timed out",
        "K.Crashes/gpu: crashed: Killed",
        "K.Exits/gpu: the program ended",
        "K.Fails/gpu: failed",
        "after K.BadEnd/gpu: exit status 1",
    ]
    for pid, *_ in bundle.calls_of("kernel_tests"):
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_tests_that_the_time_did_not_reach_fail_by_name() -> None:
    attempt = step.Attempt("late", time.monotonic())
    suites.run_tests(suites.gtest_suite(process.Command(["false"]), 1), ["A.B/gpu"], attempt)
    assert attempt.failures == ["A.B/gpu: not run"]


def test_a_program_that_never_reaches_a_test_is_started_once() -> None:
    attempt = step.Attempt("broken", time.monotonic() + 60)
    suites.run_tests(suites.gtest_suite(process.Command(["false"]), 60), ["A.B/gpu"], attempt)
    assert attempt.failures == ["before the first test: exit status 1", "A.B/gpu: not run"]


def test_pytests_tests_are_supervised_in_the_same_way(bundle: FakeBundle) -> None:
    def python(self: Any, deadline: float) -> Any:
        (self.folder("python") / "tests").mkdir()
        (self.work / "python/tests/pytest.ini").touch()
        (self.work / "python/tests/test_it.py").write_text(
            "import os, pytest\n"
            "gpu = pytest.fixture(lambda: 0, name='gpu')\n"
            "def test_crashes(gpu): os.kill(os.getpid(), 9)\n"
            "def test_fails(gpu): assert 1 + 1 == 3\n"
            "def test_skips(gpu): pytest.skip()\n"
            "def test_needs_no_gpu(): assert False\n"
            "@pytest.mark.parametrize('device', ['cpu', 'gpu'])\n"
            "def test_passes(device): assert device == 'gpu'\n"
        )
        return process.Command([sys.executable], {"PYTHONPATH": os.pathsep.join(sys.path)})

    bundle.patch.setattr(cli.Bundle, "python", python)
    assert under(bundle.run("correctness", "--only", "python-tests")[1], "python-tests") == [
        "FAILED (1 passed, 2 failed, 1 skipped",
        "test_it.py::test_crashes: crashed: Killed",
        "test_it.py::test_fails: failed",
    ]
    assert "assert (1 + 1) == 3" in (bundle.out / "report.txt").read_text()
    assert bundle.run("correctness", "--only", "test_it.py::test_passes[gpu]")[0] == 0


def test_a_sanitizers_finding_names_its_test(bundle: FakeBundle) -> None:
    bundle.set(FAKE_kernel_tests="K.AnyRaces/gpu K.AnyOther/gpu K.Plain/gpu K.LargeHangs/gpu")
    status, lines = bundle.run("sanitizers")
    assert status == 1
    assert under(lines, "memcheck") == ["passed (3 passed"]
    assert under(lines, "racecheck") == [
        "FAILED (1 passed, 1 failed",
        "K.AnyRaces/gpu: Error: Race reported between Write access and Read access",
    ]
    assert under(bundle.run("sanitizers", "--only", "K.Plain")[1], "racecheck") == [
        "passed (1 passed"
    ]


def test_no_sanitizer_passes_unless_it_ran(bundle: FakeBundle) -> None:
    status, lines = bundle.run("--rehearse", "sanitizers")
    assert (status, bundle.calls_of("compute-sanitizer")) == (0, [])
    assert "REHEARSAL" in lines[1]
    assert under(lines, "memcheck-tests-without-the-tool") == ["passed (1 passed"]

    (bundle.root / "path/compute-sanitizer").unlink()
    status, lines = bundle.run("sanitizers")
    assert status == 1
    assert under(lines, "memcheck") == ["not run; compute-sanitizer is not on the PATH"]


def test_a_benchmark_that_hangs_or_crashes_costs_only_itself(bundle: FakeBundle) -> None:
    bundle.set(FAKE_targets="first Hangs one\nsecond Crashes two")
    bundle.patch.setattr(timing, "_SECONDS_A_BENCHMARK", PATIENCE)
    status, lines = bundle.run("timing")
    assert status == 1 and "Judged: one two" in lines
    assert under(lines, "benchmarks")[1:] == ["Hangs: timed out", "Crashes: crashed: Killed"]


@pytest.mark.parametrize(
    "only, judged", [("second", "three two"), ("one", "one"), ("benchmarks", "one three two")]
)
def test_only_picks_a_target_a_benchmark_or_a_step(
    bundle: FakeBundle, only: str, judged: str
) -> None:
    status, lines = bundle.run("--only", only)
    assert status == 0 and f"Judged: {judged}" in lines
    assert [line.split(":")[0] for line in lines if ": passed (" in line] == ["benchmarks"]


def test_each_of_the_peers_rows_gets_a_verdict(bundle: FakeBundle) -> None:
    (bundle.root / "peers").write_bytes((bundle.root / "targets").read_bytes())
    python = process.Command([sys.executable, bundle.root / "peers"])
    bundle.patch.setattr(cli.Bundle, "python", lambda self, deadline: python)
    assert "without FBGEMM's libraries" in under(bundle.run("timing")[1], "peers")[0]

    bundle.patch.setattr(cli.Bundle, "unpack_fbgemm", lambda self, deadline: bundle.root)
    assert under(bundle.run("timing")[1], "peers") == [
        "FAILED (1 passed, 2 failed",
        "peers:Fails: it differs",
        "peers:Crashes: not finished (crashed: Killed)",
    ]
    assert under(bundle.run("--only", "first")[1], "peers") == ["passed (1 passed"]


def test_only_picks_tests_and_must_pick_something(bundle: FakeBundle) -> None:
    bundle.set(FAKE_kernel_tests="K.One/gpu K.Fails/gpu L.Two/gpu L.Three/gpu")
    status, lines = bundle.run("--only", "K.One", "correctness", "--only", "L.*")
    assert (status, under(lines, "kernel-tests")) == (0, ["passed (3 passed"])
    status, lines = bundle.run("correctness", "--only", "K.Four")
    assert status == 1 and "FAILED: nothing that can run here is named K.Four" in lines


def test_no_gpu_tests_an_incomplete_trace_and_a_doctors_problem_fail(bundle: FakeBundle) -> None:
    bundle.set(FAKE_bench_tests="B.One/cpu", FAKE_MISSING_KERNELS="2", FAKE_CUPTI="problem")
    status, lines = bundle.run("--managed", "correctness")
    assert status == 1
    assert under(lines, "bench-tests")[1:] == ["it found nothing to run"]
    assert under(lines, "cache-job")[1:] == ["cache: its trace has 2 missing kernels"]
    assert under(lines, "doctor")[1:] == ["cupti made up"]
    assert under(lines, "managed-job") == ["passed (1 passed"]


def test_a_missing_gpu_is_a_failure(bundle: FakeBundle) -> None:
    bundle.set(FAKE_NO_GPU="1")
    status, lines = bundle.run()
    assert status == 1 and "needs a GPU" in under(lines, "find the card")[1]
    assert bundle.calls_of("kernel_tests") == []


def test_no_file_outgrows_its_limit(tmp_path: Path) -> None:
    (tmp_path / "results").mkdir()
    (tmp_path / "results/huge.json").write_text(json.dumps("x" * report.MAX_FILE_BYTES))
    written = report.Report(tmp_path / "report.txt", tmp_path, [])
    written.add(step.Attempt("chatty", 0, log=["start", "x" * report.MAX_FILE_BYTES, "end"]))
    text = (tmp_path / "report.txt").read_text()
    assert len(text) < report.MAX_FILE_BYTES // 12 and "start" in text and text.endswith("end\n")
    assert "Results: left out" in text and "Verdict: UNFINISHED" in text
    assert not (tmp_path / "report.results.json").exists()
