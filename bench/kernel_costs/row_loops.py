"""The instructions that a warp issues for each row of a pooled lookup, from the machine code."""

import re

from kernel_costs.machine_code import WARP_THREADS, Kernel, is_wide

ARCHITECTURE = "sm_90"
INSTRUCTION_BYTES = 16
DIM = 128
# The kernel for unweighted bags, and an element's bits.
LOOKUPS = {
    "lookup_fp32": ("pooled_lookup_kernel<FloatReader<0, 0> >", 32),
    "lookup_fp16": ("pooled_lookup_kernel<FloatReader<1, 0> >", 16),
    "lookup_fp8": ("packed_lookup_kernel<3, false>", 8),
    "lookup_int8": ("packed_lookup_kernel<4, false>", 8),
    "lookup_int4": ("packed_lookup_kernel<5, false>", 4),
    "lookup_int2": ("packed_lookup_kernel<6, false>", 2),
}


def branch_target(instruction: str) -> int | None:
    match = re.search(r"\bBRA\b.*0x([0-9a-f]+)", instruction)
    return int(match[1], 16) // INSTRUCTION_BYTES if match else None


def quickest_turn(instructions: list[str], head: int, tail: int) -> tuple[int, int]:
    """The 128-bit loads and the length of the shortest way round a loop that has the most loads."""
    best = {head: (0, 0)}  # On arriving: the loads, and the length negated.
    for at in range(head, tail + 1):
        if at not in best:
            continue
        instruction = instructions[at]
        after = (best[at][0] + is_wide(instruction, "LDG"), best[at][1] - 1)
        target = branch_target(instruction) if at < tail else None
        always_jumps = target is not None and re.fullmatch(r"BRA \w+", instruction.strip())
        for successor in (target, None if always_jumps else at + 1):
            if successor is not None and successor > at:
                best[successor] = max(best.get(successor, after), after)
    loads, negated_length = best.get(tail + 1, (0, 0))
    return loads, -negated_length


def instructions_per_row(kernel: Kernel, element_bits: int) -> float:
    """Of the innermost loop that has 128-bit loads, when every row is cached."""
    loops = [
        (head, tail)
        for tail, head in enumerate(map(branch_target, kernel.instructions))
        if head is not None and head < tail
    ]
    for head, tail in sorted(loops, key=lambda loop: loop[1] - loop[0]):
        loads, length = quickest_turn(kernel.instructions, head, tail)
        if loads > 0:
            rows = loads * 128 * WARP_THREADS / (DIM * element_bits)
            return round(length / rows, 2)
    raise ValueError(f"{kernel.symbol} has no loop with 128-bit loads")


def lookup_costs(kernels: dict[str, Kernel]) -> dict[str, float]:
    missing = [name for name, _ in LOOKUPS.values() if name not in kernels]
    if missing:
        raise ValueError(f"the library has no {missing[0]}")
    return {
        operation: instructions_per_row(kernels[name], bits)
        for operation, (name, bits) in LOOKUPS.items()
    }
