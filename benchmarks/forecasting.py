"""Measure the one-quarter-ahead error of `forecast` on US indicators, relative to the better baseline.

Each figure is a backtest from 40 origins. With `--all`, every column is forecast over each of the last three
decades, rather than three columns over the last one.
"""

from timing import ROOT, print_row  # isort: skip

import sys
import time

import numpy as np

import fuzzydsl
from fuzzydsl.tables import read_table

TABLE = read_table(ROOT / "examples/macro/us_macro.csv")
ORIGIN_COUNT = 40


def main(targets, decade_count):
    """Print the backtest scores of each of `targets` over each of the last `decade_count` decades."""
    print_row("target, up to", "ratio", "in interval", "seconds")
    scores = []
    for row_count in range(len(TABLE), len(TABLE) - decade_count * ORIGIN_COUNT, -ORIGIN_COUNT):
        for target in targets:
            start = time.process_time()
            result = fuzzydsl.forecast(
                TABLE.take(slice(row_count)), target, {"jobs": 1}, backtest=ORIGIN_COUNT
            )
            scores.append(score := result.backtest.overall)
            cells = f"{score.ratio:.3f}", f"{score.coverage:.0%}", f"{time.process_time() - start:.1f}"
            print_row(f"{target}, {result.history_periods[-1]}", *cells)
    ratios = [score.ratio for score in scores]
    print_row("mean", f"{np.mean(ratios):.3f}", f"{np.mean([score.coverage for score in scores]):.0%}")
    print_row("worst", f"{max(ratios):.3f}")


if __name__ == "__main__":
    main(*((TABLE.columns[2:], 3) if "--all" in sys.argv else (("realgdp", "unemp", "cpi"), 1)))
