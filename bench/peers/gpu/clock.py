"""Times a turn's work on the GPU, without the host's share."""

from typing import Any

import torch

from peers.contest import Turn
from peers.gpu.report import Lap

# About 5 ms and 40 ms.
FIRST_HOLD_CYCLES = 10_000_000
LONGEST_HOLD_CYCLES = 80_000_000


class GpuClock:
    """Queues the turn behind a kernel that spins, so that its launches then run back to back."""

    def __init__(self, device: str) -> None:
        self.cuda: Any = torch.cuda
        self.hold_cycles = FIRST_HOLD_CYCLES
        # Twice the L2, as in the benches.
        size = 2 * self.cuda.get_device_properties(device).L2_cache_size
        self.flush = torch.empty(size, dtype=torch.uint8, device=device)

    def __call__(self, turn: Turn) -> tuple[Lap, Any]:
        start, end = (self.cuda.Event(enable_timing=True) for _ in range(2))
        self.cuda._sleep(self.hold_cycles)
        self.flush.zero_()
        start.record()
        output = turn()
        end.record()
        has_gaps = start.query()
        end.synchronize()
        if has_gaps:
            self.hold_cycles = min(2 * self.hold_cycles, LONGEST_HOLD_CYCLES)
        return Lap(start.elapsed_time(end) / 1000, has_gaps), output


def untimed(turn: Turn) -> tuple[Lap, Any]:
    """A rehearsal's clock."""
    return Lap(float("nan"), False), turn()
