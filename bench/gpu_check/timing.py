"""The runs that the H100 targets need: our benchmarks, and the peers' kernels beside ours."""

import json
from functools import partial

from .bundle import Bundle
from .process import Failure, output_of
from .step import Attempt, Step, Unavailable

_SECONDS_A_BENCHMARK = 45
_ROW = "peers:"


def steps(bundle: Bundle) -> list[Step]:
    return [
        Step("peers", 90, partial(_run_peers, bundle)),
        Step("benchmarks", 120, partial(_run_benchmarks, bundle)),
    ]


def judge(bundle: Bundle, attempt: Attempt) -> list[str]:
    try:
        judging = bundle.targets().plus("judge", bundle.folder("results"))
        return output_of(judging, attempt.log, attempt.deadline)
    except Failure as why:
        attempt.failures.append(str(why))
        return [f"FAILED to judge the H100 targets: {why}", *attempt.log]


def _wanted_runs(bundle: Bundle, attempt: Attempt) -> list[str]:
    """Benchmarks and rows. A name that a target has too stands for the target."""
    lines = output_of(bundle.targets().plus("list"), attempt.log, attempt.deadline)
    needs = {target: runs for target, *runs in map(str.split, lines)}
    attempt.log.clear()
    wanted = [
        run
        for target, runs in needs.items()
        for run in runs
        if attempt.wants(target) or (run not in needs and attempt.wants(run))
    ]
    return list(dict.fromkeys(wanted))


def _run_benchmarks(bundle: Bundle, attempt: Attempt) -> None:
    measure = bundle.targets().plus("measure", *(["--rehearse"] if bundle.is_rehearsal else []))
    for name in _wanted_runs(bundle, attempt):
        if name.startswith(_ROW):
            continue
        command = measure.plus("--only", name, bundle.path_of("embcache"), bundle.folder("results"))
        try:
            output_of(command, attempt.log, attempt.deadline_within(_SECONDS_A_BENCHMARK))
            attempt.passed += 1
        except Failure as why:
            attempt.failures.append(f"{name}: {why}")


def _fbgemm_flags(bundle: Bundle, attempt: Attempt) -> list[str]:
    """An installed FBGEMM comes first, since it also has the kernels that the bundle lacks."""
    probe = "import importlib.util; print(bool(importlib.util.find_spec('fbgemm_gpu')))"
    if "True" in output_of(bundle.python(attempt.deadline).plus("-c", probe), [], attempt.deadline):
        return []
    if (folder := bundle.unpack_fbgemm(attempt.deadline)) is None:
        raise Unavailable("the bundle was built without FBGEMM's libraries, and none is installed")
    return ["--libraries", str(folder)]


def _run_peers(bundle: Bundle, attempt: Attempt) -> None:
    needed = _wanted_runs(bundle, attempt)
    asks_for_a_row = any(name.startswith(_ROW) for name in [*needed, *attempt.only])
    if not asks_for_a_row and not attempt.wants_all():
        return
    peers = bundle.python(attempt.deadline).plus("-m", "peers", "--gpu")
    rows = output_of(peers.plus("--list"), attempt.log, attempt.deadline)
    # Those that a target needs go first, in case the time runs out.
    rows.sort(key=lambda row: _ROW + row not in needed)
    rows = [row for row in rows if _ROW + row in needed or attempt.wants(_ROW + row)]
    if not rows:
        return
    path = bundle.folder("results") / "peers.json"
    flags = [*_fbgemm_flags(bundle, attempt), *(["--rehearse"] if bundle.is_rehearsal else [])]
    fault = None
    try:
        # It survives a row's hang or crash by itself, and saves after each row.
        command = peers.plus(*flags, "--only", ",".join(rows), "--json", path)
        output_of(command, attempt.log, attempt.deadline)
    except Failure as why:
        fault = str(why)
    results = json.loads(path.read_text())["results"] if path.exists() else []
    errors = {result["row"]: result.get("error") for result in results}
    if any(str(error).startswith("--libraries needs") for error in errors.values()):
        raise Unavailable("FBGEMM's libraries do not suit this PyTorch, and none is installed")
    for row in rows:
        if error := errors.get(row, f"not finished ({fault})"):
            attempt.failures.append(f"{_ROW}{row}: {error}")
        else:
            attempt.passed += 1
    if fault and not attempt.failures:
        raise Failure(fault)
