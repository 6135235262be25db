"""What runs in the process that has the GPU."""

import gc
import pkgutil
from pathlib import Path
from typing import Any

import embcache
import torch

from peers.contest import ContestError
from peers.figures import OURS
from peers.gpu import clock, contest, report
from peers.gpu.libraries import load_fbgemm
from peers.gpu.rows import ROWS

ROUNDS = 30
REHEARSED_ROUNDS = 3


def start(libraries: Path | None, rehearse: bool) -> report.Json:
    """Gives the results' context."""
    cuda: Any = torch.cuda
    if not rehearse and not cuda.is_available():
        raise ContestError("PyTorch finds no GPU; --rehearse checks the calls without one")
    fbgemm = load_fbgemm(libraries, rehearse)
    if rehearse:
        torch.set_num_threads(1)
    else:
        # As in the benches: the default stream would also wait for every other.
        cuda.set_stream(cuda.Stream())
    return {
        "gpu": None if rehearse else cuda.get_device_name(),
        "embcache": embcache.__version__,
        "torch": str(torch.__version__),
        "fbgemm": fbgemm,
    }


def make_contest(name: str, has_modules: bool, rehearse: bool) -> contest.Contest:
    row = ROWS[name]
    made: contest.Contest = pkgutil.resolve_name(f"peers.gpu.{row.contest}")(
        contest.Rig("cpu" if rehearse else "cuda:0", has_modules),
        row.size.for_rehearsal() if rehearse else row.size,
        **row.options,
    )
    return made


def measure(name: str, has_modules: bool, rehearse: bool, seed: int) -> report.Json:
    # The last row's tables, which take gigabytes on both sides of the link.
    gc.collect()
    torch.cuda.empty_cache()
    torch.manual_seed(seed)
    current = make_contest(name, has_modules, rehearse)
    if rehearse:
        laps = contest.run(current, clock.untimed, REHEARSED_ROUNDS)
    else:
        laps = contest.run(current, clock.GpuClock("cuda:0"), ROUNDS)
    facts = current.finish() | {"peers": sorted(laps.keys() - {OURS})}
    return facts if rehearse else facts | report.figures(laps)
