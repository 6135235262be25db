import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import embcache
import pytest
from support import ROOT, program_output


def test_nothing_but_embcache_torch_imports_pytorch():
    script = """
import sys, embcache, numpy as np
ids = np.arange(2)
cache = embcache.EmbeddingCache([(2, 4)])
cache.print_uvm_cache_stats()
embcache.group_index_select_dim0([cache(ids, np.arange(3))], [ids])
embcache.replay([ids])
assert "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_version_is_the_programs():
    assert program_output("--version").split()[1] == embcache.__version__


def test_the_stub_is_the_modules():
    stubgen = pytest.importorskip("nanobind.stubgen", reason="no nanobind to make the stub with")
    generator = stubgen.StubGen(embcache._core, include_docstrings=False)
    generator.put(embcache._core)
    package = Path(embcache.__file__).parent
    assert (package / "py.typed").exists()
    stub = ast.parse((package / "_core.pyi").read_text())
    assert ast.unparse(stub) == ast.unparse(ast.parse(generator.get()))


def test_the_manuals_examples_run(torch, tmp_path, monkeypatch):
    page = ROOT / "docs/python.md"
    if not page.exists():
        pytest.skip("no manual outside a checkout")
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    assert examples
    names = {}
    for example in examples:
        exec(example, names)


def test_a_child_that_is_forked_after_a_replay_gets_the_same_answer():
    script = """
import multiprocessing, embcache, numpy as np

def counters():
    ids = np.random.default_rng(0).integers(50_000, size=(4, 20_000, 2))
    report = embcache.replay(ids, table_rows=[50_000, 50_000], cache_sets=64, threads=2)
    return report["results"][0]["uvm_cache_stats"]

before = counters()
assert before["num_requested_indices"] > 0
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(counters).get(timeout=60) == before
assert counters() == before
"""
    # conda's Python would put LLVM's OpenMP in the place of GCC's, which is the one that can hang.
    known = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True).split()
    preload = " ".join([word for word in known if word.endswith("/libgomp.so.1")][:1])
    subprocess.run(
        [sys.executable, "-c", script], check=True, env=os.environ | {"LD_PRELOAD": preload}
    )
