"""A plugin that lists, picks and reports pytest's tests as GoogleTest does its own.

It runs the tests named in GPU_CHECK_TESTS, one a line. With --collect-only it lists those that run
on GPU_CHECK_DEVICE, which is "gpu" or "cpu".
"""

import os
from typing import Any

_outcomes: list[str] = []


def _device_of(test: Any) -> str | None:
    if "gpu" in test.fixturenames:
        return "gpu"
    device: str | None = test.callspec.params.get("device") if hasattr(test, "callspec") else None
    return device


def pytest_collection_modifyitems(config: Any, items: list[Any]) -> None:
    if config.option.collectonly:
        for test in items:
            if _device_of(test) == os.environ["GPU_CHECK_DEVICE"]:
                print(f"\n[ LIST     ] {test.nodeid}")
    else:
        wanted = os.environ["GPU_CHECK_TESTS"].splitlines()
        items[:] = [test for test in items if test.nodeid in wanted]


def pytest_runtest_logstart(nodeid: str) -> None:
    _outcomes.clear()
    print(f"\n[ RUN      ] {nodeid}")


def pytest_runtest_logreport(report: Any) -> None:
    _outcomes.append(report.outcome)
    if not report.passed:
        print(report.longreprtext)
    if report.when == "call":
        print(report.capstdout, end="")


def pytest_runtest_logfinish(nodeid: str) -> None:
    word = "FAILED" if "failed" in _outcomes else "SKIPPED" if "skipped" in _outcomes else "OK"
    print(f"[ {word:>8} ] {nodeid}")
