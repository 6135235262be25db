"""Usage: record.py RELEASED_PROGRAM [SNAPSHOT_FILE...]

Rewrites the transcript of each "$ " line in snapshots/. Give it a released program, never the one
under test: differences.py is the place for a change that is meant.
"""

import sys
from pathlib import Path

from transcript import read_cases, snapshot_files, transcript_of


def recorded(case, program):
    # The release does not know EMBCACHE_HOST_MEMORY, but heeds ulimit.
    prelude = "" if "EMBCACHE_HOST_MEMORY" in case.line else "ulimit -v 200000; "
    lines = [*case.comments, f"$ {case.line}", *transcript_of(case, program, prelude)]
    return "".join(f"{line}\n" for line in lines)


if len(sys.argv) < 2:
    sys.exit(__doc__)
for path in list(map(Path, sys.argv[2:])) or snapshot_files():
    path.write_text("\n".join(recorded(case, sys.argv[1]) for case in read_cases(path)))
