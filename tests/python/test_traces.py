import json
from collections import Counter

import embcache
import pytest
from support import run_program

GROUPS, ROWS, COLUMNS, ITERS = 4, 512, 64, 5


def our_traces(backend, folder):
    """The paths of the traces of the select, by phase."""
    shape = ["--num-groups", GROUPS, "--num-rows", ROWS, "--num-cols", COLUMNS]
    run = ["--num-unique-indices", 64, "--iters", ITERS, "--repetitions", 1, "--flush-bytes", 0]
    report = run_program(
        "bench", "sparse_ops", *shape, *run, "--backend", backend, "--trace-dir", folder
    )
    return {result["config"]["phase"]: result["trace"] for result in report["results"]}


def events_in(path, category):
    with open(path) as file:
        return [event for event in json.load(file)["traceEvents"] if event.get("cat") == category]


def launches_in(path):
    """Of our own kernels, by everything but their times."""
    fields = "grid", "block", "registers per thread", "shared memory"
    return Counter(
        (event["name"], *(str(event["args"][field]) for field in fields))
        for event in events_in(path, "kernel")
        if "embcache::" in event["name"]
    )


def test_analyze_trace_equals_the_programs(tmp_path):
    path = our_traces("cpu", tmp_path)["forward"]
    assert [embcache.analyze_trace(path)] == run_program("trace", "analyze", path)["traces"]


def test_a_file_that_is_no_trace_is_named(tmp_path):
    path = tmp_path / "notes.json"
    with pytest.raises(FileNotFoundError):
        embcache.analyze_trace(path)
    path.write_text("{")
    with pytest.raises(ValueError, match="notes.json"):
        embcache.analyze_trace(path)


def test_our_trace_agrees_with_the_pytorch_profilers(torch, device, tmp_path):
    inputs = [torch.rand(ROWS, COLUMNS, device=device, requires_grad=True) for _ in range(GROUPS)]
    indices = [torch.randint(64, (ROWS,), dtype=torch.int32, device=device) for _ in range(GROUPS)]
    gradients = [torch.ones_like(values) for values in inputs]
    theirs = tmp_path / "pytorch.json"
    with torch.profiler.profile() as profiler:
        for _ in range(ITERS):
            outputs = embcache.torch.group_index_select_dim0(inputs, indices)
            torch.autograd.grad(outputs, inputs, gradients)
        if device != "cpu":
            torch.cuda.synchronize()
    profiler.export_chrome_trace(str(theirs))
    ours = our_traces(device.split(":")[0], tmp_path)

    calls = Counter(event["name"] for event in events_in(theirs, "cpu_op"))
    assert calls["_Select"] == calls["_SelectBackward"] == ITERS
    assert [len(events_in(path, "cpu_op")) for path in ours.values()] == [ITERS, ITERS]
    launches = launches_in(ours["forward"]) + launches_in(ours["backward"])
    assert launches == launches_in(theirs)
    assert {count % ITERS for count in launches.values()} == (set() if device == "cpu" else {0})

    # The analyser must find the same in both. The times are for the reader of the GPU check.
    names = Counter(name for name, *_ in launches.elements())
    for label, paths in ("embcache", ours.values()), ("PyTorch", [theirs]):
        kernels = [kernel for path in paths for kernel in embcache.analyze_trace(path)["kernels"]]
        found = {kernel["name"]: kernel for kernel in kernels if kernel["name"] in names}
        assert {name: kernel["count"] for name, kernel in found.items()} == names
        for name, kernel in sorted(found.items()):
            print(f"{label}: {kernel['total_ns'] / ITERS:.0f} ns, {name}")


def test_each_trace_of_a_run_has_its_graphs_kernels_under_their_replays(gpu, tmp_path):
    shape = ["--num-tables", 2, "--num-embeddings", 500, "--batch-size", 16, "--iters", ITERS]
    step = ["--policy", "direct,lru", "--optimizer", "sgd", "--graph", "--baseline", "none"]
    report = run_program("bench", "cache", *shape, *step, "--trace-dir", tmp_path)
    assert [result["backend"] for result in report["results"]] == ["cuda", "cuda"]
    for result in report["results"]:
        calls = events_in(result["trace"], "cuda_runtime")
        replays = [
            call["args"]["correlation"] for call in calls if call["name"] == "cudaGraphLaunch"
        ]
        kernels = events_in(result["trace"], "kernel")
        nodes = Counter(kernel["args"]["correlation"] for kernel in kernels)
        assert len(replays) == ITERS
        assert nodes == dict.fromkeys(replays, len(kernels) // ITERS)
        assert result["tracing"]["missing_kernels"] == result["tracing"]["lost_records"] == 0
