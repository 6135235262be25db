"""Times embcache's CPU back end and `trace analyze` beside their peers."""

import argparse
import dataclasses
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from peers import environment, report
from peers.contest import Settings
from peers.figures import compare
from peers.gpu import command as gpu_command
from peers.machine import measure_machine
from peers.rows import ROWS

TRACE = "data/traces/a100_graphs_nccl.json.gz"


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/peers",
        description=__doc__,
        epilog="The peers are installed in build/peers/venv, unless EMBCACHE_PEERS_VENV names an "
        "environment that has them. docs/performance.md gives the method.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--rows", default=",".join(ROWS), help=f"a comma list of: {', '.join(ROWS)} (default: all)")
    add("--json", metavar="FILE", help="write the speed-ups to this file; - is standard output")
    add("--trace", metavar="FILE", type=Path, help=f"default: $EMBCACHE_SHARED/{TRACE}")
    add("--build", metavar="DIR", type=Path, help="a CMake build to use instead of scripts/build's")
    add("--seed", type=int, default=42)
    add("--gpu", action="store_true", help="time the CUDA kernels instead; see --gpu --help")
    flags = parser.parse_args()

    flags.rows = list(dict.fromkeys(flags.rows.lower().split(",")))
    for name in flags.rows:
        if name not in ROWS:
            parser.error(f"--rows: {name!r} is not one of {', '.join(ROWS)}")
    if flags.seed < 0:
        parser.error("--seed must not be negative")
    if flags.trace is None:
        flags.trace = Path(os.environ.get("EMBCACHE_SHARED", environment.ROOT / "../shared"), TRACE)
    elif not flags.trace.is_file():
        parser.error(f"--trace: {flags.trace} is not a file")
    if flags.json not in (None, "-"):
        path = Path(flags.json).resolve()
        if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            parser.error(f"--json: cannot write {flags.json}")
        if path == flags.trace.resolve():
            parser.error("--json would overwrite the trace")
    if flags.build is not None and not (flags.build / "CMakeCache.txt").is_file():
        parser.error(f"--build: CMake has not configured {flags.build}")
    venv = os.environ.get("EMBCACHE_PEERS_VENV")
    flags.python = Path(venv, "bin", "python") if venv else None
    if flags.python is not None and not flags.python.is_file():
        parser.error(f"EMBCACHE_PEERS_VENV: there is no {flags.python}")
    return flags


def measure_row(name: str, python: Path, settings: Settings) -> list[report.Line]:
    with tempfile.NamedTemporaryFile() as result:
        arguments = (name, json.dumps(dataclasses.asdict(settings)), result.name)
        variables = environment.variables_for(ROWS[name])
        environment.call(python, "-m", "peers.measure", *arguments, env=variables)
        measured = json.load(result)
    return [report.Line(name, e["threads"], e["work"], compare(e["seconds"])) for e in measured]


def measure_and_print(flags: argparse.Namespace) -> list[report.Line]:
    if len(os.sched_getaffinity(0)) < 2:
        sys.exit("peers: the comparison needs 2 cores")
    python = flags.python or environment.install_peers()
    folder = environment.build(flags.build)
    embcache, shim = folder / "embcache", folder / "libembcache_peers.so"
    settings = Settings(str(embcache), str(shim), str(flags.trace.resolve()), flags.seed)
    machine = measure_machine(embcache)
    lines = []
    for name in flags.rows:
        lines += measure_row(name, python, settings)
        if ROWS[name].ceiling is not None:
            machine = measure_machine(embcache, machine)
    print(
        f"{machine.cpu}: {report.ceilings(machine)}.\nPeers: {environment.versions(python)}.",
        report.table(lines, machine),
        sep="\n\n",
        file=sys.stderr if flags.json == "-" else sys.stdout,
    )
    return lines


def main() -> None:
    if "--gpu" in sys.argv[1:]:
        sys.exit(gpu_command.main())
    flags = parse_flags()
    skips_trace = "trace_analyze" in flags.rows and not flags.trace.is_file()
    if skips_trace:
        flags.rows.remove("trace_analyze")
    try:
        lines = measure_and_print(flags) if flags.rows else []
    except subprocess.CalledProcessError as error:
        cause = (error.stderr or b"").decode(errors="replace")
        sys.exit(f"{cause}peers: this failed: {shlex.join(map(str, error.cmd))}")
    if skips_trace:
        print(
            f"trace_analyze: skipped, since there is no {flags.trace}; see --trace", file=sys.stderr
        )

    text = json.dumps({"speedup": report.speedups(lines)})
    if flags.json == "-":
        print(text)
    elif flags.json is not None:
        Path(flags.json).write_text(text + "\n")


if __name__ == "__main__":
    main()
