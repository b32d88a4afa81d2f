"""Timing and printing for the benchmarks. Import it first: it limits every library to one thread."""

import os
import time
from pathlib import Path

for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON"):
    os.environ[f"{pool}_NUM_THREADS"] = "1"

os.environ["POLARS_MAX_THREADS"] = "1"

ROOT = Path(__file__).resolve().parent.parent
#: Reference systems and tables, if they are present beside the checkout.
REFERENCE_DIRECTORY = ROOT.parent / "shared"


def measure_cpu_seconds(function, repeat_count=3):
    """Return the minimum CPU seconds of `repeat_count` calls of `function`, after one warm-up call."""
    function()
    times = []
    for _ in range(repeat_count):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def print_row(*cells, label_width=34):
    """Print `cells` as a table row. The first is a label, padded to `label_width`."""
    label, *values = cells
    formatted_numbers = (
        f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}" for cell in values if not isinstance(cell, str)
    )
    print(
        f"{label:{label_width}}",
        *(f"{cell if isinstance(cell, str) else next(formatted_numbers):>12}" for cell in values),
        flush=True,
    )
