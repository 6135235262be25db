"""From laps to the figures of the JSON, and from those to the table."""

from statistics import median
from typing import Any, NamedTuple

from peers.figures import OURS, compare
from peers.report import markdown, ratio_with_quartiles

Json = dict[str, Any]

HEADINGS = ("Row", "embcache", "Fastest peer", "Its time", "Ratio")


class Lap(NamedTuple):
    seconds: float
    has_gaps: bool  # The GPU started before the host had queued all of the turn.


def figures(laps: dict[str, list[Lap]]) -> Json:
    """Drops each round that has launch gaps. If most have, it keeps all and says whose they are."""
    rounds = range(len(laps[OURS]))
    kept = [n for n in rounds if not any(own[n].has_gaps for own in laps.values())]
    with_gaps = []
    if 2 * len(kept) < len(rounds):
        kept = list(rounds)
        with_gaps = [name for name, own in laps.items() if any(lap.has_gaps for lap in own)]
    seconds = {name: [own[n].seconds for n in kept] for name, own in laps.items()}
    comparison = compare(seconds)
    return {
        "time_us": {name: 1e6 * median(times) for name, times in seconds.items()},
        "peer": comparison.peer,
        "ratio": comparison.ratio,
        "quartiles": comparison.quartiles,
        "rounds": len(kept),
        "launch_gaps": with_gaps,
    }


def _cells(result: Json) -> tuple[str, ...]:
    ratio = ratio_with_quartiles(result["ratio"], result["quartiles"])
    if result["launch_gaps"]:
        ratio += f", with launch gaps in {' and '.join(result['launch_gaps'])}"
    ours, theirs = (f"{result['time_us'][name]:.1f} us" for name in (OURS, result["peer"]))
    return f"`{result['row']}`", ours, result["peer"], theirs, ratio


def text(report: Json) -> str:
    context, results = report["context"], report["results"]
    place = context["gpu"] or "A rehearsal on the CPU, which times nothing"
    lines = [f"{place}. PyTorch {context['torch']}; FBGEMM {context['fbgemm']}."]
    if timed := [_cells(result) for result in results if "ratio" in result]:
        lines += ["", markdown(HEADINGS, timed), ""]
    for result in results:
        if "error" in result:
            lines.append(f"{result['row']}: FAILED: {result['error']}")
        elif "ratio" not in result:
            lines.append(f"{result['row']}: agrees with {' and '.join(result['peers'])}")
    return "\n".join(lines)
