"""Compare `FuzzyImputer` with missForest, and measure its time and memory on long tables.

    python benchmarks/impute.py [--seeds N] [DIRECTORY ...]    complete tables, with 20% of the cells masked
    python benchmarks/impute.py --long

missForest is scikit-learn's IterativeImputer with a random forest and five rounds. An error is the root mean
square over the masked cells, in standard deviations of their columns.
"""

from timing import REFERENCE_DIRECTORY, print_row  # isort: skip

import argparse
import resource
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from fuzzydsl import FuzzyImputer


def time_call(function, *arguments):
    """Return the result and the CPU seconds of calling `function` with `arguments`."""
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def mask_cells(table, seed):
    """Return `table` with NaN in a random fifth of its cells, by `seed`, and never in a whole row."""
    missing_mask = np.random.default_rng(seed).random(table.shape) < 0.2
    missing_mask[missing_mask.all(axis=1), 0] = False
    return np.where(missing_mask, np.nan, table)


def compute_standardised_rmse(imputed, table, masked_table):
    """Return the RMSE of `imputed` against `table` where `masked_table` is NaN, in column deviations."""
    return np.sqrt(np.mean(((imputed - table) / table.std(axis=0))[np.isnan(masked_table)] ** 2))


def compare_imputers(table, seed):
    """Return both imputers' errors and CPU seconds on `table` masked by `seed`, and the 90% coverage."""
    masked_table, imputer = mask_cells(table, seed), FuzzyImputer(random_state=seed)
    peer = IterativeImputer(RandomForestRegressor(random_state=seed), max_iter=5, random_state=seed)
    imputed, seconds = time_call(imputer.fit_transform, masked_table)
    peer_imputed, peer_seconds = time_call(peer.fit_transform, masked_table)
    lower_bounds, upper_bounds = imputer.impute(masked_table).compute_intervals()
    coverage = ((lower_bounds <= table) & (table <= upper_bounds))[np.isnan(masked_table)].mean()
    return (
        compute_standardised_rmse(imputed, table, masked_table),
        compute_standardised_rmse(peer_imputed, table, masked_table),
        seconds,
        peer_seconds,
        coverage,
    )


def print_comparison(label, error, peer_error, seconds, peer_seconds, coverage):
    print_row(label, error, peer_error, error / peer_error, seconds, peer_seconds / seconds, coverage)


def compare_with_missforest(directory, seed_count):
    """Print the comparison for each CSV file in `directory`, averaged over `seed_count` masks."""
    print_row(directory.name, "error", "missForest", "ratio", "seconds", "times faster", "90% holds")
    results = []
    for path in sorted(directory.glob("*.csv")):
        table = pd.read_csv(path).to_numpy(float)
        results.append(np.mean([compare_imputers(table, seed) for seed in range(seed_count)], axis=0))
        print_comparison(path.stem, *results[-1])
    print_comparison("all", *np.mean(results, axis=0))


def generate_table(row_count, column_count=20):
    """Return noisy nonlinear functions of four latent variables. Every third column is skewed."""
    rng = np.random.default_rng(0)
    table = np.tanh(rng.normal(size=(row_count, 4)) @ rng.normal(size=(4, column_count)) / 2)
    table += rng.normal(0, 0.2, table.shape)
    table[:, ::3] = np.exp(2 * table[:, ::3])
    return table


def measure_long_tables():
    print_row("rows of 20 columns", "error", "seconds", "peak MB")
    for row_count in (1000, 10_000, 100_000, 400_000):
        table = generate_table(row_count)
        masked_table = mask_cells(table, 0)
        imputed, seconds = time_call(FuzzyImputer().fit_transform, masked_table)
        peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print_row(
            f"{row_count:,}", compute_standardised_rmse(imputed, table, masked_table), seconds, peak_megabytes
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "directories",
        nargs="*",
        type=Path,
        default=[REFERENCE_DIRECTORY / "data/complete", REFERENCE_DIRECTORY / "data/awkward"],
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--long", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    FuzzyImputer().fit_transform(mask_cells(generate_table(50, 4), 0))  # Imports are not timed.
    if arguments.long:
        measure_long_tables()
        return
    for directory in arguments.directories:
        compare_with_missforest(directory, arguments.seeds)


if __name__ == "__main__":
    main()
