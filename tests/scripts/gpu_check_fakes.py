"""Stands in for each program of the GPU check's bundle, by the name that it is started under.

A test or a benchmark does what its name says.
"""

import json
import os
import signal
import sys
import time
from fnmatch import fnmatchcase
from pathlib import Path

program, *words = Path(sys.argv[0]).name, *sys.argv[1:]
with open(os.environ["FAKE_CALLS"], "a") as calls:
    print(json.dumps([os.getpid(), program, *words]), file=calls)


def after(flag: str) -> str:
    return words[words.index(flag) + 1]


def misbehave(name: str) -> None:
    if "Hangs" in name:
        time.sleep(600)
    if "Crashes" in name:
        os.kill(os.getpid(), signal.SIGKILL)
    if "Exits" in name:
        sys.exit(0)


def google_test() -> None:
    (patterns,) = (word.split("=")[1] for word in words if word.startswith("--gtest_filter"))
    wanted, _, unwanted = patterns.partition("-")
    tests = [
        test
        for test in os.environ[f"FAKE_{program}"].split()
        if any(fnmatchcase(test, each) for each in wanted.split(":"))
        and not any(fnmatchcase(test, each) for each in unwanted.split(":"))
    ]
    if "--gtest_list_tests" in words:
        print(*(test.replace(".", ".\n  ") + "  # GetParam() = gpu" for test in tests), sep="\n")
        return
    is_ruined = False
    for test in tests:
        print(f"[ RUN      ] {test}")
        misbehave(test)
        is_ruined |= "Fails" in test
        if "Races" in test and os.environ.get("FAKE_TOOL") == "racecheck":
            print("========= Error: Race reported between Write access and Read access")
        word = " FAILED " if is_ruined else "SKIPPED" if "Skips" in test else "OK"
        print(f"[ {word:>8} ] {test} (0 ms)")
    sys.exit(is_ruined or any("BadEnd" in test for test in tests))


def compute_sanitizer() -> None:
    print("========= COMPUTE-SANITIZER", flush=True)
    target = words[next(i for i, word in enumerate(words) if "/" in word) :]
    os.execve(target[0], target, {**os.environ, "FAKE_TOOL": after("--tool")})


def embcache() -> None:
    if words == ["doctor"]:
        print(os.environ.get("FAKE_CUPTI", "ok"), "  cupti   made up")
        return
    if "FAKE_NO_GPU" in os.environ:
        sys.exit("embcache: --backend cuda needs a GPU")
    result = {"name": words[1], "verified": True, "backend": after("--backend")}
    if "--trace-dir" in words:
        trace = Path(after("--trace-dir"), f"{words[1]}.json")
        trace.parent.mkdir()
        trace.write_text(json.dumps({"traceEvents": [{"cat": "kernel"}], "traceName": words[1]}))
        missing = int(os.environ.get("FAKE_MISSING_KERNELS", 0))
        result |= {"trace": str(trace), "tracing": {"lost_records": 0, "missing_kernels": missing}}
    report = {"context": {"gpu": "A made-up card"}, "results": [result]}
    Path(after("--json")).write_text(json.dumps(report))


def targets() -> None:
    if words[0] == "list":
        print(os.environ["FAKE_targets"])
    elif words[0] == "measure":
        misbehave(after("--only"))
        Path(words[-1], f"{after('--only')}.json").write_text("{}")
    else:
        print("Judged:", *sorted(path.stem for path in Path(words[1]).iterdir()))


def peers() -> None:
    if "--list" in words:
        print("Fails", "Crashes", "row", sep="\n")
    if "--only" not in words:
        return
    results = []
    for row in after("--only").split(","):
        misbehave(row)
        results.append({"row": row, **({"error": "it differs"} if row == "Fails" else {})})
        Path(after("--json")).write_text(json.dumps({"results": results}))


others = {f.__name__.replace("_", "-"): f for f in (compute_sanitizer, embcache, targets, peers)}
others.get(program, google_test)()
