"""A fresh clone, outside the checkout, whose builds take their objects from ccache.

They hit only with the flags of scripts/test's plain build, in a folder directly inside the sources.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Runs a command, and gives all that it printed."""
    folder = tmp_path_factory.mktemp("settings")
    # Every first run of CMake reads this, whoever starts it.
    (folder / "toolchain.cmake").write_text('set(EMBCACHE_WERROR ON CACHE BOOL "")\n')
    environment = {
        **os.environ,
        "CMAKE_GENERATOR": "Ninja",
        "CMAKE_TOOLCHAIN_FILE": str(folder / "toolchain.cmake"),
        "CXX": os.environ.get(
            "CXX", "c++"
        ),  # Or pip would take the name that Python was built with.
        "OMP_WAIT_POLICY": "passive",
        "PIP_BUILD_CONSTRAINT": str(ROOT / "tests/python/requirements.txt"),
        "PIP_CONSTRAINT": str(ROOT / "tests/python/requirements.txt"),
        "PIP_NO_COMPILE": "0",  # To pip, that is "do not compile".
        "SKBUILD_BUILD_DIR": "build-wheel",
    }
    for name in ("LD_LIBRARY_PATH", "PYTHONPATH"):
        environment.pop(name, None)

    def run(*words, cwd=folder, status=0, **variables):
        done = subprocess.run(
            words,
            cwd=cwd,
            env={**environment, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == status, f"{words}\n{done.stdout[-8000:]}"
        return done.stdout

    return run


@pytest.fixture(scope="session")
def clone(run, tmp_path_factory):
    """The working tree as a repository, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("clone")
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, folder / name)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", "--all")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=The working tree")
    return folder
