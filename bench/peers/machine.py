"""The machine and its memory bandwidth, as embcache's own benches measure them."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

# The smallest runs that report the `read` and the `copy` ceiling.
BENCHES = (
    "cache --num-tables 1 --num-embeddings 64 --batch-size 1 --baseline host",
    "sparse_ops --num-groups 1 --num-rows 1",
)


@dataclass(frozen=True)
class Machine:
    cpu: str
    ceilings: dict[tuple[str, int], float]  # GB/s, by name and threads.


def measure_machine(embcache: Path, earlier: Machine | None = None) -> Machine:
    """Keeps an earlier ceiling where it is higher, since a low one would flatter every share."""
    flags = "--backend cpu --threads 1,2 --iters 1 --kineto false --json -"
    ceilings = dict(earlier.ceilings) if earlier is not None else {}
    for bench in BENCHES:
        command = [str(embcache), "bench", *bench.split(), *flags.split()]
        report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        for result in report["results"]:
            for rate in result["bandwidth"].values():
                key = rate["ceiling"], result["config"]["threads"]
                ceilings[key] = max(ceilings.get(key, 0), rate["ceiling_gb_per_s"])
    context = report["context"]
    return Machine(f"{context['cpu']} with {context['cpu_vectors']}", ceilings)
