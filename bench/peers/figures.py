"""From times to the figures that are quoted."""

from dataclasses import dataclass
from statistics import median, quantiles

OURS = "embcache"

# Each contender's times, by round.
Seconds = dict[str, list[float]]

# How much slower than the best of the heats a peer may be and still go on.
SLACK = 1.25


def still_in(seconds: Seconds) -> list[str]:
    best = min(min(times) for name, times in seconds.items() if name != OURS)
    return [name for name, times in seconds.items() if name == OURS or min(times) <= SLACK * best]


@dataclass(frozen=True)
class Comparison:
    peer: str
    peer_seconds: float
    our_seconds: float
    ratio: float
    quartiles: tuple[float, float]


def compare(seconds: Seconds) -> Comparison:
    """Against the peer that leaves the lowest ratio, of those that ran every round.

    A ratio is taken within each round, so that a slow spell of the machine cancels out.
    """
    ours = seconds[OURS]
    ratios = {
        name: [theirs / own for theirs, own in zip(times, ours)]
        for name, times in seconds.items()
        if name != OURS and len(times) == len(ours)
    }
    peer = min(ratios, key=lambda name: median(ratios[name]))
    low, middle, high = quantiles(ratios[peer], n=4, method="inclusive")
    return Comparison(peer, median(seconds[peer]), median(ours), middle, (low, high))
