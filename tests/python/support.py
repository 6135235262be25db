import json
import os
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("EMBCACHE_TEST_DATA", ROOT / "tests/data"))
PROGRAM = os.environ.get("EMBCACHE_PROGRAM", ROOT / "build/embcache")

POLICIES = ["direct", "lru", "lfu", "adaptive", "lookahead"]
SHAPES = [(300, 8), (40, 4), (500, 20)]
TABLE_ROWS = {
    "one_set_overflows.tsv": [1000],
    "skewed_three_tables.tsv": [900, 40, 2500],
    "uniform_with_pruned.tsv": [700, 700],
}


def program_output(*words):
    environment = dict(os.environ)
    # The GPU check's program has libraries that must stay out of PyTorch's process.
    if "EMBCACHE_PROGRAM_LIBRARIES" in environment:
        environment["LD_LIBRARY_PATH"] = environment["EMBCACHE_PROGRAM_LIBRARIES"]
    done = subprocess.run(
        [PROGRAM, *map(str, words)], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_program(*words):
    """The JSON of a command."""
    return json.loads(program_output(*words, "--json", "-"))


def batch_of(bags, dtype=np.int64):
    indices = np.array([index for bag in bags for index in bag], dtype)
    return indices, np.cumsum([0, *map(len, bags)], dtype=dtype)


def log_lines(name):
    """Each line's bags."""
    lines = (DATA / name).read_text().splitlines()[1:]
    return [[list(map(int, cell.split())) for cell in line.split("\t")] for line in lines]


def logged_batches(name, dtype=np.int64):
    return [batch_of(bags, dtype) for bags in log_lines(name)]


def random_batches(count, seed=0, samples=12, dtype=np.int64):
    """Over SHAPES, skewed, and with some empty bags."""
    random = np.random.default_rng(seed)
    return [
        batch_of(
            [
                (random.random(random.integers(7)) ** 2 * rows).astype(int)
                for rows, _ in SHAPES
                for _ in range(samples)
            ],
            dtype,
        )
        for _ in range(count)
    ]


def whole_weights(seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    random = np.random.default_rng(seed)
    return [random.integers(-8, 8, shape).astype(np.float32) for shape in SHAPES]


def each_bag(weights, indices, offsets):
    """Its table, its rows and its place in the output."""
    samples = (len(offsets) - 1) // len(weights)
    column = 0
    for t, table in enumerate(weights):
        for b in range(samples):
            rows = indices[offsets[t * samples + b] : offsets[t * samples + b + 1]]
            yield table, rows[rows >= 0], np.s_[b, column : column + table.shape[1]]
        column += table.shape[1]


def pooled(weights, indices, offsets):
    shape = (len(offsets) - 1) // len(weights), sum(table.shape[1] for table in weights)
    output = np.zeros(shape, np.float32)
    for table, rows, place in each_bag(weights, indices, offsets):
        output[place] = table[rows].sum(axis=0)
    return output


def prefetch_all(cache, batches):
    for batch in batches[: cache.lookahead]:
        cache.announce(*batch)
    for i, batch in enumerate(batches):
        if i + cache.lookahead < len(batches):
            cache.announce(*batches[i + cache.lookahead])
        cache.prefetch(*batch)
