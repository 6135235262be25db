"""Runs one row in a process of its own: python -m peers.measure ROW SETTINGS_JSON RESULT_FILE."""

import json
import pkgutil
import sys
from pathlib import Path
from statistics import median

from peers import contest
from peers.load_torch import load_torch
from peers.rows import ROWS


def main(name: str, settings: str, result: str) -> None:
    row = ROWS[name]
    if row.uses_torch:
        load_torch()
    make = pkgutil.resolve_name(f"peers.{row.contest}")
    measured = []
    for threads in row.threads:
        print(f"{name}/threads:{threads}", file=sys.stderr)
        current = make(contest.Settings(**json.loads(settings)), threads)
        seconds = contest.run(current)
        for contender, times in seconds.items():
            print(f"  {1000 * median(times):8.1f} ms a turn  {contender}", file=sys.stderr)
        measured.append({"threads": threads, "work": current.work, "seconds": seconds})
        del current  # Or the next one would need its memory as well.
    Path(result).write_text(json.dumps(measured))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except contest.ContestError as error:
        sys.exit(f"peers: {error}")
