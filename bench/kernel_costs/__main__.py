"""Counts what would cost time on a GPU, and exits with 1 if a cost is above its ceiling.

The real kernels run on the host executor. These are counts and not times; docs/kernels.md says
what each one means.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from kernel_costs import row_loops
from kernel_costs.machine_code import read_kernels

Costs = dict[str, dict[str, float]]  # By kind, and then by operation.

CEILINGS = Path(__file__).with_name("ceilings.json")
FROM_MACHINE_CODE = "instructions_per_row"
HEADINGS = {
    "stream_operations": ("stream", "operations"),
    "longest_thread_loads": ("loads of", "a thread"),
    "atomics_on_one_address": ("atomics on", "an address"),
    "sectors_per_index": ("sectors", "an index"),
    "host_sector_writes_per_index": ("host writes", "an index"),
    FROM_MACHINE_CODE: ("instructions", "a row"),
}


def measure(build: Path, has_nvcc: bool) -> Costs:
    survey = subprocess.run([build / "simt_costs"], capture_output=True, text=True, check=True)
    costs: Costs = json.loads(survey.stdout)
    architectures = read_kernels(build / "kernels" / "libembcache.a") if has_nvcc else {}
    if row_loops.ARCHITECTURE in architectures:
        costs[FROM_MACHINE_CODE] = row_loops.lookup_costs(architectures[row_loops.ARCHITECTURE])
    else:
        why = f"need a build by nvcc for {row_loops.ARCHITECTURE}"
        print(f"skipped: the instructions a row, which {why}", file=sys.stderr)
    return costs


def excesses(costs: Costs, ceilings: Costs) -> list[str]:
    """Also names what has no ceiling and what was not counted, so that nothing drops out unseen."""
    faults = []
    for kind in dict.fromkeys([*ceilings, *costs]):
        if kind == FROM_MACHINE_CODE and kind not in costs:
            continue
        found, allowed = costs.get(kind, {}), ceilings.get(kind, {})
        for name in dict.fromkeys([*allowed, *found]):
            if name not in allowed:
                faults.append(f"{kind} of {name} has no ceiling in {CEILINGS.name}")
            elif name not in found:
                faults.append(f"{kind} of {name} was not counted")
            elif found[name] > allowed[name]:
                faults.append(f"{kind} of {name} is {found[name]}, above {allowed[name]}")
    return faults


def table(costs: Costs) -> str:
    rows = [["", *(HEADINGS[kind][line] for kind in costs)] for line in range(2)]
    for name in costs["stream_operations"]:
        rows.append([name, *(f"{of[name]:,}" if name in of else "" for of in costs.values())])
    return "\n".join(
        (f"{name:<24}" + "".join(f"{cell:>12} " for cell in cells)).rstrip()
        for name, *cells in rows
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/kernel-costs", description=__doc__)
    parser.add_argument("--json", metavar="FILE", help="also write the costs; - is standard output")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--has-nvcc", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    try:
        costs = measure(arguments.build, arguments.has_nvcc)
        print(table(costs), file=sys.stderr if arguments.json == "-" else sys.stdout, flush=True)
        if arguments.json == "-":
            print(json.dumps(costs, indent=2))
        elif arguments.json:
            Path(arguments.json).write_text(json.dumps(costs, indent=2) + "\n")
    except subprocess.CalledProcessError as error:
        parser.exit(2, f"{error} {error.stderr}\n")
    except (OSError, ValueError) as error:
        parser.exit(2, f"{error}\n")
    faults = excesses(costs, json.loads(CEILINGS.read_text()))
    for fault in faults:
        print(f"FAILED: {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
