"""The verdicts of scripts/gpu-targets, on result files that are made up."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts" / "gpu-targets"
TARGETS = ("select", "lookup", "prefetch", "probe", "fill", "counters")


def bandwidth(name, gb_per_s, ceiling):
    return {"bandwidth": {name: {"gb_per_s": gb_per_s, "ceiling_gb_per_s": ceiling}}}


def step(algorithm, counters, prefetch_us, step_us):
    return {
        "config": {"prefetch_algorithm": algorithm, "counters": counters},
        **({"hit_rate": 0.99} if counters else {}),
        "stage_time_us": {"prefetch": {"median": prefetch_us}},
        "time_us": {"median": step_us},
    }


def made_up(select=2710, lookup=2560, sorted_us=151, probe_us=124, fill=43, counting_us=101.9):
    """By default, each target is just met."""
    link = {"bytes_per_batch": 1_500_000, "ceiling_gb_per_s": 50}
    return {
        "select": [{"time_us": {"median": 200}, **bandwidth("select", select, 3000)}],
        "lookup": [{"hit_rate": 1.0, **bandwidth("lookup", lookup, 3000)}],
        "prefetch": [
            step("sorted", False, 1, 1),
            step("sorted", True, sorted_us, 999),
            step("sort_free", False, 48, 100),
            step("sort_free", True, 50, counting_us) | {"bandwidth": {"host_link": link}},
        ],
        "probe": [
            {
                "hit_rate": 1.0,
                "workload": {"indices": 10_000_000, "batches": 10},
                "time_us": {"median": probe_us},
            }
        ],
        "fill": [bandwidth("fill", fill, 50)],
    }


def verdicts(files, torch=None, **overrides):
    with tempfile.TemporaryDirectory() as folder:
        for name, results in files.items():
            common = {"backend": "cuda", "verified": True, "config": {}}
            report = {"results": [common | result | overrides for result in results]}
            Path(folder, f"{name}.json").write_text(json.dumps(report))
        torch = torch or {"time_us": 201, "version": "2.0"}
        Path(folder, "torch_select.json").write_text(json.dumps(torch))
        output = subprocess.check_output([sys.executable, SCRIPT, "judge", folder], text=True)
    lines = output.splitlines()[1:]
    return {name: line.split(": ", 1)[1] for name, line in zip(TARGETS, lines, strict=True)}


def test_each_met_target_has_its_figure():
    assert verdicts(made_up()) == {
        "select": "met (0.903, 2710.0 of 3000.0 GB/s; 200.0 us, and PyTorch 2.0 201.0 us)",
        "lookup": "met (0.853, 2560.0 of 3000.0 GB/s)",
        "prefetch": "met (3.02x, 50.0 us against 151.0 us; the missed rows need 30.0 us of each"
        " on the link)",
        "probe": "met (8.06 G keys/s)",
        "fill": "met (0.860, 43.0 of 50.0 GB/s)",
        "counters": "met (+1.90%, 101.9 us against 100.0 us; the prefetch alone +4.17%)",
    }


def test_each_target_is_missed_alone():
    worse = {
        "select": made_up(select=2690),
        "lookup": made_up(lookup=2540),
        "prefetch": made_up(sorted_us=149),
        "probe": made_up(probe_us=126),
        "fill": made_up(fill=42),
        "counters": made_up(counting_us=102.1),
    }
    for target, files in worse.items():
        words = {name: text.split(" (")[0] for name, text in verdicts(files).items()}
        assert words == dict.fromkeys(TARGETS, "met") | {target: "missed"}


def test_select_must_also_beat_pytorch():
    assert re.match("missed", verdicts(made_up(), {"time_us": 199, "version": "2"})["select"])
    absent = {"error": "PyTorch is not installed"}
    assert re.match("not measured [(]0.903.*installed", verdicts(made_up(), absent)["select"])
    assert re.match("missed", verdicts(made_up(select=2690), absent)["select"])


def test_only_a_verified_run_on_a_gpu_counts():
    for found, why in (
        (verdicts({}), "not run on a GPU"),
        (verdicts(made_up(), backend="cpu"), "the run was on the CPU"),
        (verdicts(made_up(), verified=False, error="wrong output"), "wrong output"),
    ):
        assert found == dict.fromkeys(TARGETS, f"not measured ({why})")


def test_a_run_at_another_hit_rate_settles_nothing():
    found = verdicts(made_up(), hit_rate=0.9)
    for target in ("lookup", "prefetch", "probe", "counters"):
        assert re.match("not measured [(]the run had 90.0% hits", found[target])
