"""What the bundle holds, and how each of its programs is started on this host."""

import os
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from .process import Command, Failure, output_of
from .step import Unavailable

_HAS_TORCH = """import importlib.util, sys
print("%d.%d" % sys.version_info[:2] == sys.argv[1] and bool(importlib.util.find_spec("torch")))"""


def _before(variable: str, folder: Path) -> str:
    return os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))


def _chore(deadline: float, *words: str | Path) -> list[str]:
    return output_of(Command(words), [], deadline)


@dataclass
class Bundle:
    root: Path
    work: Path  # Scratch, for this run.
    is_rehearsal: bool
    uses_managed: bool
    _python: Command | None = None

    @property
    def backend(self) -> str:
        return "cpu" if self.is_rehearsal else "cuda"

    @property
    def target(self) -> str:
        """As the tests' names have it."""
        return "cpu" if self.is_rehearsal else "gpu"

    def folder(self, name: str) -> Path:
        (self.work / name).mkdir(exist_ok=True)
        return self.work / name

    def path_of(self, program: str) -> Path:
        return self.root / "bin" / program

    def command(self, *words: str | Path) -> Command:
        """In the surroundings that the bundle's programs and tests need."""
        variables = {
            "LD_LIBRARY_PATH": _before("LD_LIBRARY_PATH", self.root / "lib"),
            "EMBCACHE_TEST_DATA": str(self.root / "data"),
            # A killed test leaves its files behind.
            "TMPDIR": str(self.folder("tmp")),
        }
        if self.is_rehearsal:
            # Threads that spin take many times as long on a machine that is shared.
            variables["OMP_WAIT_POLICY"] = "passive"
        else:
            variables["EMBCACHE_REQUIRE_GPU"] = "1"
        if self.uses_managed:
            variables["EMBCACHE_TEST_MANAGED"] = "1"
        return Command(words, variables)

    def targets(self) -> Command:
        return self.command(sys.executable, self.root / "targets")

    def python(self, deadline: float) -> Command:
        """An interpreter with PyTorch that finds the package, pytest, the peers and this runner."""
        self._python = self._python or self._set_up_python(deadline)
        return self._python

    def unpack_fbgemm(self, deadline: float) -> Path | None:
        """The folder of FBGEMM's libraries, if the bundle has them."""
        archive, folder = self.root / "fbgemm.tar.xz", self.folder("fbgemm")
        if not archive.exists():
            return None
        # Python's own xz, since the host may have no such program.
        _chore(deadline, sys.executable, "-m", "tarfile", "--extract", archive, folder)
        return folder

    def _set_up_python(self, deadline: float) -> Command:
        (archive,) = self.root.glob("python-*.tar.gz")
        version = archive.name.removeprefix("python-").removesuffix(".tar.gz")
        interpreter = self._find_interpreter(version, deadline)
        site = self.folder("python")
        _chore(deadline, "tar", "-xzf", archive, "--no-same-owner", "-C", site)
        (site / "gpu_check").symlink_to(Path(__file__).resolve().parent)
        command = self.command(interpreter)
        return command.plus(
            LD_LIBRARY_PATH=_before("LD_LIBRARY_PATH", self._libraries_beside_torch(deadline)),
            PYTHONPATH=_before("PYTHONPATH", site),
            EMBCACHE_PROGRAM=str(self.path_of("embcache")),
            EMBCACHE_PROGRAM_LIBRARIES=command.variables["LD_LIBRARY_PATH"],
        )

    def _find_interpreter(self, version: str, deadline: float) -> str:
        checkouts = str(self.root.parents[1] / "build-python/environment/bin/python")
        chosen = os.environ.get("EMBCACHE_TEST_PYTHON")
        for name in filter(None, [chosen, "python3", f"python{version}", checkouts]):
            try:
                if "True" in _chore(deadline, name, "-c", _HAS_TORCH, version):
                    return name
            except (Failure, OSError):
                if time.monotonic() >= deadline:
                    raise
        raise Unavailable(f"set EMBCACHE_TEST_PYTHON to a Python {version} with PyTorch")

    def _libraries_beside_torch(self, deadline: float) -> Path:
        """PyTorch must keep its own CUPTI and the host's libraries, so the module gets the rest."""
        ldconfig = shutil.which("ldconfig") or shutil.which("/sbin/ldconfig")
        known = (
            {line.split()[0] for line in _chore(deadline, ldconfig, "-p")} if ldconfig else set()
        )
        folder = self.folder("python-lib")
        for library in (self.root / "lib").iterdir():
            if library.name not in known and not library.name.startswith("libcupti"):
                (folder / library.name).symlink_to(library)
        return folder
