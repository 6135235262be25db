"""The arithmetic and the rules of scripts/peers --gpu, on times that are made up."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from peers.contest import ContestError
from peers.figures import OURS
from peers.gpu import command, report
from peers.gpu.report import Lap
from peers.gpu.rows import ROWS
from peers.gpu.supervisor import Worker

SCRIPTS = Path(__file__).parents[2] / "scripts"


def laps(ours, theirs, gaps=()):
    return {
        OURS: [Lap(us / 1e6, False) for us in ours],
        "fbgemm": [Lap(us / 1e6, n in gaps) for n, us in enumerate(theirs)],
    }


def test_a_round_with_launch_gaps_is_dropped_for_both_sides():
    found = report.figures(laps([10, 1, 20, 30], [20, 900, 40, 60], gaps=[1]))
    assert found["time_us"] == pytest.approx({OURS: 20, "fbgemm": 40})
    assert (found["ratio"], found["rounds"], found["launch_gaps"]) == (pytest.approx(2), 3, [])


def test_a_peer_that_mostly_has_launch_gaps_is_marked():
    found = report.figures(laps([10, 10, 10], [20, 90, 90], gaps=[1, 2]))
    context = {"gpu": "NVIDIA H200", "torch": "2.11", "fbgemm": "1.6"}
    text = report.text({"context": context, "results": [found | {"row": "backward"}]})
    assert text.startswith("NVIDIA H200. ")
    assert "| 90.0 us  | 9.00x (5.50 to 9.00), with launch gaps in fbgemm |" in text


def test_the_targets_find_their_rows_and_read_their_figures(tmp_path):
    figures = report.figures(laps([10, 10], [25, 25])) | {"hit_rate": 0.99}
    results = [figures | {"row": row, "backend": "cuda", "verified": True} for row in ROWS]
    content = {"context": {"gpu": "NVIDIA H100 PCIe"}, "results": results}
    (tmp_path / "peers.json").write_text(json.dumps(content))
    listed, judged = (
        subprocess.check_output([sys.executable, SCRIPTS / "gpu-targets", *words], text=True)
        for words in (["list"], ["judge", tmp_path])
    )
    assert judged.count("2.50x, 10.0 us against 25.0 us for fbgemm") == listed.count("peers:") == 8


@pytest.mark.parametrize(
    ("seconds", "call", "message"),
    [
        (600, ("os:_exit", 1), "crashed"),
        (600, ("math:sqrt", -1), "ValueError"),
        (0, ("signal:pause",), "did not end"),
    ],
)
def test_a_crash_an_error_or_a_hang_is_named_and_ends_the_worker(seconds, call, message):
    worker = Worker()
    process = worker.call(600, "os:getpid")
    assert process != os.getpid()
    with pytest.raises(ContestError, match=message):
        worker.call(seconds, *call)
    with pytest.raises(RuntimeError):
        worker.call(600, "os:getpid")


def test_a_failed_row_has_no_figure_and_the_rest_run_in_a_new_worker(monkeypatch, tmp_path, capsys):
    file, log = tmp_path / "peers.json", []

    class FailsBackward:
        def call(self, seconds, function, *arguments):
            if function.endswith(":start"):
                log.append("start")
                return {"gpu": "NVIDIA H100", "torch": "2.11", "fbgemm": "1.6"}
            log.append((arguments[0], len(json.loads(file.read_text())["results"])))
            if arguments[0] == "backward":
                raise ContestError("the weights differ")
            return report.figures(laps([1, 1], [2, 2]))

        def close(self):
            log.append("close")

    monkeypatch.setattr(command, "Worker", FailsBackward)
    flags = ["--gpu", "--only", "forward,backward", "--only", "prefetch_lfu", "--json", str(file)]
    monkeypatch.setattr(sys, "argv", ["peers", *flags])
    assert command.main() == 1
    assert log == ["start", ("forward", 0), ("backward", 1), "start", ("prefetch_lfu", 2), "close"]
    results = json.loads(file.read_text())["results"]
    assert [(r["verified"], "ratio" in r) for r in results] == [
        (True, True),
        (False, False),
        (True, True),
    ]
    assert "backward: FAILED: the weights differ" in capsys.readouterr().out


def run_script(*flags):
    return subprocess.run([SCRIPTS / "peers", "--gpu", *flags], capture_output=True, text=True)


def test_the_rows_are_listed():
    assert run_script("--list").stdout.split() == list(ROWS)


@pytest.mark.parametrize("flag", ["--only", "--json", "--libraries"])
def test_bad_flags_are_refused(flag, tmp_path):
    done = run_script(flag, str(tmp_path / "absent" / "too"))
    assert done.returncode == 2
    assert f"error: {flag}" in done.stderr


def test_libraries_that_cannot_be_fetched_get_one_message(tmp_path):
    # A copy has no archive cached, and pip is given nowhere to look.
    (tmp_path / "scripts").mkdir()
    for name in "fbgemm-libraries", "common.sh":
        (tmp_path / "scripts" / name).write_bytes((SCRIPTS / name).read_bytes())
    done = subprocess.run(
        ["bash", tmp_path / "scripts" / "fbgemm-libraries", tmp_path / "out"],
        capture_output=True,
        text=True,
        env=os.environ | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)},
    )
    assert done.returncode == 1
    (message,) = done.stderr.splitlines()
    assert message.startswith("fbgemm-libraries: cannot download fbgemm-gpu")
    assert not list((tmp_path / "out").iterdir())
