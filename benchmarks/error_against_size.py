"""Plot docs/images/error_against_size.png: the five-fold error of each learner against its size.

The argument is a directory of numeric CSV tables, each with its target in the last column.
"""

from timing import ROOT, print_row  # isort: skip

import re
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeRegressor

from fuzzydsl import FuzzyRegressor

#: By series: its colour, and the estimator of each point. The first is the reference for the errors.
SERIES = {
    "random forest": ("#555555", [RandomForestRegressor()]),
    "decision tree": ("#e69f00", [DecisionTreeRegressor(max_leaf_nodes=2**n) for n in range(3, 10)]),
    "compact": ("#0072b2", [FuzzyRegressor({"name": "compact", "max_rules": n}) for n in (3, 6, 11)]),
    "auto": ("#d55e00", [FuzzyRegressor("auto")]),
    "self_organising": ("#009e73", [FuzzyRegressor("self_organising")]),
}


def count_numbers(model):
    """Return how many numbers the rule file of `model` has, or how many thresholds and leaves its trees."""
    if not hasattr(model, "system_"):
        return sum(tree.tree_.node_count for tree in getattr(model, "estimators_", [model]))
    text = re.sub(r'"[^"]*"|#.*|^ABOUT.*(?:\n[ \t].*)*', "", str(model.system_), flags=re.MULTILINE)
    return len(re.findall(r"(?<![\w.])\d+\.?\d*(?:e[-+]?\d+)?", text))


def cross_validate(estimator, table):
    """Return the RMSE, the mean size and the seconds of fitting `estimator` to five folds of `table`."""
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    predicted, sizes, seconds = np.empty(len(y)), [], 0.0
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        start = time.process_time()
        model = clone(estimator).set_params(random_state=0).fit(X.iloc[train], y.iloc[train])
        seconds += time.process_time() - start
        predicted[test] = model.predict(X.iloc[test])
        sizes.append(count_numbers(model))
    return np.sqrt(np.mean((predicted - y) ** 2)), np.mean(sizes), seconds


def measure_series(tables):
    """Return by series each point's median size, and its error over the reference's as a geometric mean."""
    points, reference_errors = {}, None
    print_row("learner", "numbers", "error", "seconds")
    for name, (_, estimators) in SERIES.items():
        for estimator in estimators:
            errors, sizes, seconds = np.transpose([cross_validate(estimator, table) for table in tables])
            reference_errors = errors if reference_errors is None else reference_errors
            size, ratio = np.median(sizes), np.exp(np.log(errors / reference_errors).mean())
            points.setdefault(name, []).append((size, ratio))
            print_row(name, f"{size:.0f}", f"{ratio:.3f}", f"{seconds.sum():.1f}")
    return points


def plot_series(points):
    """Save the plot of `points`, which has the (size, error) pairs of each series."""
    figure = Figure(figsize=(8, 4.4), layout="constrained")
    axes = figure.subplots()
    axes.axhline(1, color="#bbbbbb", linewidth=1, zorder=0)
    for name, pairs in points.items():
        axes.plot(*zip(*pairs, strict=True), "o-", color=SERIES[name][0])
        axes.annotate(
            name,
            pairs[-1],
            (8, -3),
            textcoords="offset points",
            color=SERIES[name][0],
            backgroundcolor="white",
            zorder=1,
        )
    axes.set(xscale="log", xlabel="numbers in the model (median)", ylabel="RMSE relative to a random forest")
    axes.set_xlim(right=6 * axes.get_xlim()[1])
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs/images/error_against_size.png", dpi=100, metadata={"Software": None})


if __name__ == "__main__":
    paths = sorted(Path(sys.argv[1]).glob("*.csv"))
    plot_series(measure_series([pd.read_csv(path).astype(float) for path in paths]))
