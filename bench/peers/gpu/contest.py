"""The rules that every row shares: turns, checks, and which times count."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from peers.contest import ContestError, Turn
from peers.gpu.report import Lap

Clock = Callable[[Turn], tuple[Lap, Any]]

# In these, kernels are loaded and PyTorch's allocator grows, both of which wait for the GPU.
UNTIMED_ROUNDS = 3


@dataclass(frozen=True)
class Rig:
    device: str
    has_modules: bool  # Whether all of FBGEMM is installed, and not only the seven libraries.


class Contest(abc.ABC):
    @abc.abstractmethod
    def next_round(self) -> dict[str, Turn]:
        """Draws new inputs, and gives each contender's turn on them. OURS is among the names."""

    @abc.abstractmethod
    def check(self, outputs: dict[str, Any]) -> None:
        """Raises ContestError unless what each turn of the round did and returned is right."""

    def finish(self) -> dict[str, Any]:
        """Makes the checks that are left, and gives facts to keep with the times."""
        return {}


def require_same(what: str, found: Tensor, expected: Tensor, tolerance: float = 0) -> None:
    if found.shape != expected.shape:
        raise ContestError(f"{what}: the shape is {list(found.shape)}, not {list(expected.shape)}")
    # Written so that a NaN is wrong.
    wrong = ~((found - expected).abs() <= tolerance) if tolerance else found != expected
    if wrong.any():
        first = int(wrong.flatten().to(torch.uint8).argmax())
        raise ContestError(
            f"{what}: {int(wrong.count_nonzero())} of {wrong.numel()} values differ; "
            f"number {first} is {found.flatten()[first].item()}, "
            f"not {expected.flatten()[first].item()}"
        )


def run(contest: Contest, clock: Clock, rounds: int) -> dict[str, list[Lap]]:
    """Gives each contender's laps, by round. Every round is checked."""
    laps: dict[str, list[Lap]] = {}
    for number in range(UNTIMED_ROUNDS + rounds):
        turns = list(contest.next_round().items())
        outputs = {}
        # A turn inherits the clocks and address translations of the one before it.
        for name, turn in reversed(turns) if number % 2 else turns:
            lap, outputs[name] = clock(turn)
            if number >= UNTIMED_ROUNDS:
                laps.setdefault(name, []).append(lap)
        contest.check(outputs)
    return laps
