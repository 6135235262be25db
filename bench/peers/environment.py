"""Installs the peers, builds embcache, and sets up the processes that measure them."""

import os
import subprocess
import sys
from pathlib import Path

from peers.rows import Row

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "build" / "peers"

HTA = "HolisticTraceAnalysis==0.5.0"
PEERS = ("torch", "fbgemm-gpu-cpu", "libcachesim", "HolisticTraceAnalysis")


def call(*command: str | Path, env: dict[str, str] | None = None) -> None:
    """Standard output is kept for the results."""
    subprocess.run(command, check=True, stdout=sys.stderr, env=env)


def install_peers() -> Path:
    """Returns their Python."""
    venv = WORK / "venv"
    requirements = Path(__file__).with_name("requirements.txt")
    wanted = requirements.read_text() + HTA
    installed = venv / "installed.txt"
    if not installed.exists() or installed.read_text() != wanted:
        print(f"Installing the peers in {venv}, which takes several GB", file=sys.stderr)
        call(ROOT / "scripts" / "install-deps", "peers")
        call(sys.executable, "-m", "venv", "--clear", venv)
        pip = (venv / "bin" / "pip", "install", "-q", "--disable-pip-version-check", "--no-compile")
        call(*pip, "-r", requirements)
        call(*pip, "--no-deps", HTA)
        installed.write_text(wanted)
    return venv / "bin" / "python"


def versions(python: Path) -> str:
    """Of the peers that are installed."""
    code = (
        "import sys, importlib.metadata as m; "
        "print(*(f'{d.name} {d.version}' for n in sys.argv[1:] for d in m.distributions(name=n)), "
        "sep=', ')"
    )
    return subprocess.check_output([python, "-c", code, *PEERS], text=True).strip()


def build(folder: Path | None) -> Path:
    if folder is None:
        call(ROOT / "scripts" / "build")
        folder = ROOT / "build"
    call("cmake", "--build", folder, "--target", "embcache_cli", "embcache_peers")
    return folder.resolve()


def variables_for(row: Row) -> dict[str, str]:
    variables = dict(os.environ)
    # A peer that compiled its modules on every start would look slower than it is.
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    variables["PYTHONPYCACHEPREFIX"] = str(WORK / "bytecode")
    variables["PYTHONPATH"] = str(ROOT / "bench")
    variables["GLIBC_TUNABLES"] = ":".join(f"glibc.malloc.{setting}" for setting in row.malloc)
    return variables
