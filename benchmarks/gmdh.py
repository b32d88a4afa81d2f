"""Time neuro-fuzzy GMDH against anfis-toolbox, and test the paper's two claims.

    python benchmarks/gmdh.py                    the speed; it needs `pip install anfis-toolbox`
    python benchmarks/gmdh.py --claims PYTHON    the claims

Classical GMDH is the package `gmdh`, which crashes under NumPy 2. PYTHON is the interpreter of another
environment, with `pip install gmdh "numpy<2"`.
"""

from timing import REFERENCE_DIRECTORY, measure_cpu_seconds, print_row  # isort: skip

import argparse
import json
import subprocess
import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV, LinearRegression, RidgeCV
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fuzzydsl
from fuzzydsl.learning.fit.fit import fit

CLASSICAL_GMDH_SCRIPT = """
import json, sys, gmdh
for line in sys.stdin:
    polynomial, X, y, new = json.loads(line)
    options = {"polynomial_type": gmdh.PolynomialType[polynomial]} if polynomial else {}
    model = (gmdh.Mia if polynomial else gmdh.Multi)().fit(X, y, k_best=5, test_size=0.5, **options)
    print(json.dumps(model.predict(new).tolist()), flush=True)
"""
EPOCH_COUNT = 30
REPEAT_COUNT = 8
#: Functions of three features, each with plausible hint rules. No setting was tuned on these.
TARGET_FUNCTIONS = [
    (
        lambda a, b, c: 3 * a / (0.3 + b) + 4 * np.sqrt(c),
        "IF {0} IS high AND {1} IS low THEN y IS high  IF {0} IS low THEN y IS low  "
        "IF {1} IS high THEN y IS low  IF {2} IS high THEN y IS high  IF {2} IS low THEN y IS low",
    ),
    (
        lambda a, b, c: np.sin(np.pi * a) * (0.5 + b) - 0.7 * c,
        "IF {0} IS medium AND {1} IS high THEN y IS high  IF {0} IS low THEN y IS low  "
        "IF {0} IS high THEN y IS low  IF {2} IS high THEN y IS low  IF {2} IS low THEN y IS high",
    ),
    (
        lambda a, b, c: np.tanh(8 * (np.minimum(a, b) - 0.35)) + 1.5 * c**3,
        "IF {0} IS high AND {1} IS high THEN y IS high  IF {0} IS low THEN y IS low  "
        "IF {1} IS low THEN y IS low  IF {2} IS high THEN y IS high",
    ),
    (
        lambda a, b, c: 3 * np.abs(a - b) + c,
        "IF {0} IS high AND {1} IS low THEN y IS high  IF {0} IS low AND {1} IS high THEN y IS high  "
        "IF {0} IS high AND {1} IS high THEN y IS low  IF {0} IS low AND {1} IS low THEN y IS low  "
        "IF {2} IS high THEN y IS high",
    ),
]


def measure_speed():
    """Print the training time per network. For fuzzydsl it is a complete fit's time over its networks."""
    from anfis_toolbox import ANFISRegressor

    print("Microseconds a network of 4 rules and 20 parameters, trained for 30 epochs on 2 factors")
    print_row("rows a network", "fuzzydsl", "peer", "ratio")
    config = {
        "method": {"name": "gmdh", "max_factors": 2, "subsets": 5000, "epochs": EPOCH_COUNT},
        "fit": {"folds": 0},
    }
    for row_count in (8, 25, 50, 250):
        X = pd.DataFrame(np.random.default_rng(row_count).random((2 * row_count, 80))).add_prefix("x")
        table = X.assign(y=4 * X.x0 * X.x1)
        pair_count = fit(table, "y", config).targets["y"].reports[0].rows[1]["tried"]
        fuzzydsl_seconds = measure_cpu_seconds(lambda table=table: fit(table, "y", config)) / (2 * pair_count)
        training_half = table.to_numpy()[:row_count]
        peers = [
            ANFISRegressor(n_mfs=2, optimizer=name, epochs=EPOCH_COUNT) for name in ("sgd", "adam", "hybrid")
        ]
        peer_seconds = min(
            measure_cpu_seconds(
                lambda peer=peer, training_half=training_half: peer.fit(
                    training_half[:, :2], training_half[:, -1]
                )
            )
            for peer in peers
        )
        print_row(str(row_count), 1e6 * fuzzydsl_seconds, 1e6 * peer_seconds, peer_seconds / fuzzydsl_seconds)


class ClassicalGmdhClient:
    """An estimator that runs the `gmdh` package in `process`: multilayer with `polynomial`, else linear."""

    def __init__(self, process, polynomial):
        self.process, self.polynomial = process, polynomial

    def fit(self, X, y):
        self.training_data = X.to_numpy().tolist(), y.tolist()
        return self

    def predict(self, X):
        print(
            json.dumps([self.polynomial, *self.training_data, X.to_numpy().tolist()]),
            file=self.process.stdin,
            flush=True,
        )
        return np.array(json.loads(self.process.stdout.readline()))


def make_regressor(rules=None, **settings):
    """Return a GMDH regressor with the hint `rules` and the method `settings`."""
    return fuzzydsl.FuzzyRegressor(method={"name": "gmdh", **settings}, rules=rules, random_state=0)


def make_peers(process):
    """Return the competing estimators by name. `process` runs `CLASSICAL_GMDH_SCRIPT`."""
    return {
        "least squares": LinearRegression(),
        "ridge": make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 13))),
        "lasso": make_pipeline(StandardScaler(), LassoCV()),
        "neural network": make_pipeline(StandardScaler(), MLPRegressor(solver="lbfgs", random_state=0)),
        "linear GMDH": ClassicalGmdhClient(process, None),
        "polynomial GMDH, quadratic": ClassicalGmdhClient(process, "QUADRATIC"),
        "polynomial GMDH, bilinear": ClassicalGmdhClient(process, "LINEAR_COV"),
    }


def compute_relative_rmse(predicted, actual):
    """Return the RMSE of `predicted`, divided by the standard deviation of `actual`."""
    return np.sqrt(np.mean((predicted - actual) ** 2)) / np.std(actual)


def score_on_synthetic_data(row_count, column_count, process):
    """Return each model's errors on 1,000 noise-free rows of `column_count` features.

    The models are trained on `row_count` rows with 10% noise. `process` runs classical GMDH.
    """
    rng, errors = np.random.default_rng([row_count, column_count]), []
    for target_function, hints in TARGET_FUNCTIONS * REPEAT_COUNT:
        X = pd.DataFrame(rng.random((row_count + 1000, column_count))).add_prefix("x")
        names = list(rng.permutation(X.columns))
        y = target_function(*X[names[:3]].to_numpy().T)
        noisy_target = pd.Series(y[:row_count] + rng.normal(0, y.std() / 10, row_count), name="y")
        models = {
            "gmdh, right hints": make_regressor(hints.format(*names)),
            "  with unmentioned_penalty": make_regressor(hints.format(*names), unmentioned_penalty=2),
            "  trained row by row": make_regressor(hints.format(*names), descent="row_by_row", shrinkage=0),
            "gmdh, no hints": make_regressor(),
            "gmdh, hints on wrong factors": make_regressor(hints.format(*names[3:])),
        } | make_peers(process)
        errors.append(
            {
                name: compute_relative_rmse(
                    model.fit(X[:row_count], noisy_target).predict(X[row_count:]), y[row_count:]
                )
                for name, model in models.items()
            }
        )
    return pd.DataFrame(errors)


def score_on_real_data(process):
    """Return the five-fold errors on real tables with few rows per column. `process` runs classical GMDH."""
    errors = []
    for path in sorted(REFERENCE_DIRECTORY.glob("data/wide/*.csv")):
        table = pd.read_csv(path).astype(float)
        X, y, predicted = table.iloc[:, :-1], table.iloc[:, -1], {}
        for train, test in KFold(5, shuffle=True, random_state=0).split(X):
            for name, model in ({"gmdh, no hints": make_regressor()} | make_peers(process)).items():
                predictions = model.fit(X.iloc[train], y.iloc[train]).predict(X.iloc[test])
                predicted.setdefault(name, np.empty(len(y)))[test] = predictions
        errors.append(
            {
                name: compute_relative_rmse(predictions, y.to_numpy())
                for name, predictions in predicted.items()
            }
        )
    return pd.DataFrame(errors)


def print_summary(title, errors):
    """Print statistics of `errors` under `title`. `wins` is the fraction of tables the first model wins."""
    win_fractions = errors.gt(errors.iloc[:, 0], axis=0).mean()
    summary = pd.DataFrame(
        {"geometric mean": np.exp(np.log(errors).mean()), "median": errors.median(), "wins": win_fractions}
    )
    print(f"\n{title}\n{summary.to_string(float_format='{:.2f}'.format)}", flush=True)


def evaluate_claims(process):
    """Print the errors on synthetic and real data. `process` runs classical GMDH."""
    for row_count, column_count in [(20, 6), (40, 6), (16, 30)]:
        print_summary(
            f"{row_count} rows, {column_count} factors",
            score_on_synthetic_data(row_count, column_count, process),
        )
    if REFERENCE_DIRECTORY.is_dir():
        print_summary("Real short tables", score_on_real_data(process))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--claims", metavar="PYTHON")
    if python := parser.parse_args().claims:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([python, "-I", "-c", CLASSICAL_GMDH_SCRIPT], **pipes) as classical:
            evaluate_claims(classical)
    else:
        measure_speed()
