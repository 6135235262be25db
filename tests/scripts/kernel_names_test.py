"""A trace's completeness is judged by a mark in the kernels' names, which only a GPU would show."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_the_mark_is_in_the_name_of_each_of_our_kernels_and_of_none_of_cubs() -> None:
    symbols = subprocess.check_output(["nm", "-C", ROOT / "build/kernels/libembcache.a"], text=True)
    # A kernel's stub is named after its mangled name, which is what CUPTI reports.
    mangled = sorted(set(re.findall(r"__device_stub_(_Z\w+)", symbols)))
    if not mangled:
        pytest.skip("the names of the compiled kernels, which need nvcc")
    header = ROOT / "kernels/include/embcache/detail/launch_count.h"
    (mark,) = re.findall(r'kOwnKernelMark = "(.+)"', header.read_text())
    names = subprocess.check_output(["c++filt", *mangled], text=True).splitlines()
    cubs = [name for name in names if re.match(r"(void )?cub::", name)]
    assert 0 < len(cubs) < len(names)
    assert [name for name in names if mark not in name] == cubs
