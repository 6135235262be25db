"""scripts/kernel-costs must notice each rise. The listings here are made up."""

import copy
import json

import pytest
from kernel_costs import __main__ as command
from kernel_costs.machine_code import Kernel
from kernel_costs.row_loops import instructions_per_row

CEILINGS = json.loads(command.CEILINGS.read_text())
LOAD = "LDG.E.128.CONSTANT R4, desc[UR4][R2.64]"
ADD = "FADD R0, R0, R4"


def faults_with(kind, **figures):
    costs = copy.deepcopy(CEILINGS)
    costs[kind] |= figures
    return command.excesses(costs, CEILINGS)


def per_row(*instructions, bits=32):
    return instructions_per_row(Kernel("sm_90", "k", 0, 0, 0, list(instructions)), bits)


def test_costs_at_their_ceilings_pass_and_one_above_fails():
    assert command.excesses(CEILINGS, CEILINGS) == []
    for kind, ceilings in CEILINGS.items():
        for name, ceiling in ceilings.items():
            (fault,) = faults_with(kind, **{name: ceiling + 0.01})
            assert fault.startswith(f"{kind} of {name} is")


def test_the_ceilings_themselves_have_limits():
    operations = CEILINGS["stream_operations"]
    for policy, most in {"direct": 3, "lru": 4, "lfu": 4, "adaptive": 8, "lookahead": 8}.items():
        assert operations[policy] <= most
    for name in ("backward_hot_row", "select_backward_hot_row"):
        assert CEILINGS["longest_thread_loads"][name] <= 2500
    for name in ("lookup_int8", "lookup_int4", "lookup_int2"):
        assert CEILINGS["instructions_per_row"][name] <= 20


def test_sorting_every_index_and_serial_sums_fail():
    # As counted on the kernels of 6467798.
    assert len(faults_with("stream_operations", adaptive=36, lookahead=38)) == 2
    serial = {"backward_hot_row": 106_263, "select_backward_hot_row": 200_041}
    assert len(faults_with("longest_thread_loads", **serial)) == 2


def test_nothing_drops_out_unseen():
    assert "has no ceiling" in faults_with("stream_operations", fifo=1)[0]
    costs = copy.deepcopy(CEILINGS)
    del costs["sectors_per_index"]["lru"]
    assert command.excesses(costs, CEILINGS) == ["sectors_per_index of lru was not counted"]


def test_a_loop_is_shared_by_the_rows_that_it_loads():
    # A warp's load is one row of fp32, or four of int8.
    loop = ("MOV R0, RZ", LOAD, LOAD, ADD, ADD, ADD, "@P0 BRA 0x10", "EXIT")
    assert per_row(*loop) == 3
    assert per_row(*loop, bits=8) == 0.75


def test_a_branch_is_taken_past_anything_but_a_load():
    assert per_row("@P1 BRA 0x30", ADD, ADD, LOAD, "@P0 BRA 0x0") == 3
    assert per_row("@P1 BRA 0x30", LOAD, ADD, LOAD, "@P0 BRA 0x0") == 2.5
    assert per_row("@P1 BRA 0x30", ADD, "BRA 0x60", ADD, ADD, ADD, LOAD, "@P0 BRA 0x0") == 5


def test_the_innermost_loop_counts():
    assert per_row(ADD, LOAD, "@P0 BRA 0x10", LOAD, ADD, ADD, ADD, "@P1 BRA 0x0") == 2


def test_narrow_loads_are_refused():
    with pytest.raises(ValueError, match="no loop with 128-bit loads"):
        per_row(LOAD.replace(".128", ""), "@P0 BRA 0x0")
