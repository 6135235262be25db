"""scripts/kernel-resources must notice each loss. The listings here are made up."""

import runpy
from pathlib import Path
from types import SimpleNamespace

from kernel_costs import machine_code

script = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "kernel-resources"))
)

LOADS = [f"@!P0 LDG.E.128.CONSTANT R{first}, desc[UR4][R2.64]" for first in (4, 8, 12, 16)]
STORES = [f"STG.E.128 desc[UR4][R2.64], R{first}" for first in (4, 8, 12, 16)]


def faults_of(instructions=LOADS + STORES, registers=56, stack=0, shared=0):
    kernels = machine_code.parse_usage(
        "arch = sm_90\n Function _Z1k:\n"
        f"  REG:{registers} STACK:{stack} SHARED:{shared} LOCAL:0 CONSTANT[0]:568\n"
    )
    code = "".join(f"  /*{16 * i:04x}*/  {text} ;\n" for i, text in enumerate(instructions))
    machine_code.add_instructions(kernels, f"arch = sm_90\n\tFunction : _Z1k\n{code}")
    faults = script.report({"select_forward_kernel<0>": kernels[0]})[1]
    return "\n".join(fault for fault in faults if fault.startswith("select") and "forward" in fault)


def test_a_kernel_at_its_floor_passes():
    assert faults_of() == ""


def test_a_step_of_occupancy():
    assert "8 resident blocks, below its floor of 9" in faults_of(registers=57)
    assert "6 resident blocks" in faults_of(shared=32 << 10)


def test_a_spill():
    assert "8 bytes of local memory" in faults_of(stack=8)


def test_narrower_accesses():
    narrow = [text.replace(".128", ".64") for text in LOADS + STORES]
    assert "0 128-bit loads in flight" in faults_of(narrow)
    assert "0 128-bit stores" in faults_of(narrow)


def test_a_wait_between_loads():
    waiting = [*LOADS[:2], "FADD R0, R0, R7", *LOADS[2:], *STORES]
    assert "3 128-bit loads in flight" in faults_of(waiting)


def test_a_kernel_that_is_gone():
    assert len(script.report({})[1]) == len(script.FLOORS)
