"""scripts/check-includes, on trees of one file."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "check-includes"


def check(root, source, included):
    (root / source).parent.mkdir(parents=True)
    (root / source).write_text(f"#pragma once\n#include {included}\n")
    return subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("source", "included"),
    [
        ("bench/cli/a.cpp", '"bench/spec/b.h"'),
        ("bench/plan/a.h", '"bench/plan/b.h"'),
        ("bench/spec/a.h", "<embcache/cache.h>"),
        ("kernels/cuda/a.cu", '"kernels/views.h"'),
        ("base/a.h", "<vector>"),
    ],
)
def test_what_is_above_may_be_included(tmp_path, source, included):
    assert check(tmp_path, source, included).returncode == 0


@pytest.mark.parametrize(
    ("source", "included", "why"),
    [
        ("bench/workload/text/a.cpp", '"bench/results/b.h"', "a.cpp:2: may not include"),
        ("base/a.h", "<embcache/cache.h>", "kernels/ is below base/"),
        ("bench/plan/a.h", '"kernels/views.h"', "private"),
        ("kernels/include/embcache/detail/a.h", '"kernels/views.h"', "others would see it"),
        ("kernels/a.cpp", '"base/text.h"', "installed without it"),
        ("python/src/a.cpp", '"bench/cli/cli.h"', "builds specs"),
        ("bench/spec/a.h", '"../cli/cli.h"', "outside the layers"),
        ("bench/stray/a.h", "<vector>", "in no layer"),
    ],
)
def test_anything_else_fails_with_its_reason(tmp_path, source, included, why):
    result = check(tmp_path, source, included)
    assert result.returncode == 1
    assert why in result.stderr
