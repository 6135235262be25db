"""The least that Holistic Trace Analysis must do to give the totals and kernels of a trace."""

import json
import logging
import sys
from pathlib import Path

from hta.trace_analysis import TraceAnalysis  # type: ignore[import-not-found, unused-ignore]


def main(trace: Path) -> None:
    logging.disable(logging.WARNING)
    analysis = TraceAnalysis(
        trace_files={0: trace.name}, trace_dir=str(trace.parent), include_last_profiler_step=True
    )
    total_us = analysis.get_temporal_breakdown(visualize=False).iloc[0]["kernel_time(us)"]
    _, kernels = analysis.get_gpu_kernel_breakdown(visualize=False)
    named = kernels[kernels["name"] != "others"]
    longest = named.loc[named["sum (us)"].idxmax(), "name"]
    print(json.dumps({"total_ns": 1000 * float(total_us), "longest": longest}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
