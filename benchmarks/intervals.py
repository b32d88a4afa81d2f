"""Measure the fraction of new rows that the 90% prediction interval of `fit` holds.

Each table is shuffled and cut to 1,200 rows. Each third is predicted by a model of the other two.
"""

from timing import REFERENCE_DIRECTORY, print_row  # isort: skip

import sys
import warnings

import numpy as np
import pandas as pd

import fuzzydsl

MAX_ROWS, SPLIT_COUNT = 1200, 3


def measure_coverage(table, fold_count):
    """Return the coverage of the last column of `table`, by models fitted with `fold_count` folds."""
    target, is_covered = table.columns[-1], []
    for index in range(SPLIT_COUNT):
        test = table.iloc[index::SPLIT_COUNT]
        system = fuzzydsl.fit(
            table.drop(test.index), target, {"fit": {"folds": fold_count}, "jobs": 1}
        ).system
        results = system.evaluate(test, details=["interval"])
        is_covered += list(test[target].between(results[f"{target}_lower"], results[f"{target}_upper"]))
    return np.mean(is_covered)


def main(fold_counts):
    """Print the coverage on each tall and wide reference table, for each of `fold_counts`."""
    warnings.simplefilter("ignore", fuzzydsl.FuzzyDSLWarning)
    print_row("table", "rows", *(f"{count} folds" for count in fold_counts))
    for group in ("tall", "wide"):
        coverages = []
        for path in sorted((REFERENCE_DIRECTORY / "data" / group).glob("*.csv")):
            table = pd.read_csv(path).sample(frac=1, random_state=2)[:MAX_ROWS]
            coverages.append([measure_coverage(table, count) for count in fold_counts])
            print_row(path.stem, len(table), *coverages[-1])
        for summarise in (np.min, np.mean, np.max) if coverages else ():
            print_row(f"{group}, {summarise.__name__}", "", *summarise(coverages, axis=0))


if __name__ == "__main__":
    main([int(argument) for argument in sys.argv[1:]] or [0, 5])
