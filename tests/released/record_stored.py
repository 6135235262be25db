"""Usage: record_stored.py RELEASED_PROGRAM

Writes the stored runs in inputs/. Their times are real, so run record.py again afterwards.
results.json is a run of suite.json. steady.json is that run without its noise, and slower.json also
has a slowdown and a wrong counter. history.db holds seven steady nights, five slower, and the run.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from transcript import ENVIRONMENT, HERE

if len(sys.argv) != 2:
    sys.exit(__doc__)
INPUTS = HERE / "inputs"


def embcache(*words):
    subprocess.run([Path(sys.argv[1]).resolve(), *words], cwd=INPUTS, env=ENVIRONMENT, check=True)


def night(text, number, is_slower):
    report = json.loads(text)
    report["context"] |= {"date": f"2026-01-{number:02}T02:00:00Z", "git_commit": f"{number:040x}"}
    for result in report["results"]:
        result.get("quality", {}).pop("throttling", None)
        if "time_us" not in result:
            continue
        stages = result.get("stage_time_us", {})
        slowed = is_slower and "policy:lru" in result["name"] and "prefetch" in stages
        extra = 2 * result["time_us"]["median"] if slowed else 0
        for name, timing in [("prefetch", result["time_us"]), *stages.items()]:
            middle = (timing["median"] + extra * (name == "prefetch")) * (1 + number % 3 / 200)
            timing |= {"median": middle, "samples": [middle * (1 + i / 100) for i in range(-3, 4)]}
        if is_slower and result["name"] == "sizes/cache/policy:lru/cache_load_factor:0.1":
            result["traffic"]["host_rows_read"] += 9
    return json.dumps(report, separators=(",", ":")) + "\n"


for name in ("results.json", "history.db"):
    (INPUTS / name).unlink(missing_ok=True)
embcache("suite", "suite.json", "--backend", "cpu", "--threads", "1", "--json", "results.json")
results = (INPUTS / "results.json").read_text()
host = json.dumps(json.loads(results)["context"]["host"])
results = results.replace(f'"host": {host}', '"host": "bench-host"')
(INPUTS / "results.json").write_text(results)
(INPUTS / "steady.json").write_text(night(results, 13, is_slower=False))
(INPUTS / "slower.json").write_text(night(results, 14, is_slower=True))
with tempfile.TemporaryDirectory() as scratch:
    nights = [Path(scratch, f"{number}.json") for number in range(1, 13)]
    for number, path in enumerate(nights, 1):
        path.write_text(night(results, number, is_slower=number > 7))
    embcache("history", "add", *nights, "results.json", "--db", "history.db")
