"""Time `anfis` and anfis-toolbox until they predict the Mackey-Glass series with an NDEI of 0.0075.

Both have 16 rules of bell terms, train on 500 rows and are tested on the next 500, as in Jang (1993). Each is
stopped at the first step that reaches the target. The time of fuzzydsl is a complete fit, including rule
generation. The peer's is the best of several optimisers and learning rates, excluding its testing. It needs
`pip install anfis-toolbox`.
"""

from timing import REFERENCE_DIRECTORY, measure_cpu_seconds, print_row  # isort: skip

import math
import time

import numpy as np
from anfis_toolbox import ANFISRegressor

import fuzzydsl

TARGET_NDEI = 0.0075
PEER_SETTINGS = [("hybrid_adam", 0.03), ("hybrid_adam", 0.05), ("hybrid_adam", 0.02), ("hybrid", 1.0)]
PEER_TIMEOUT_SECONDS = 30

SERIES = np.loadtxt(REFERENCE_DIRECTORY / "data/series/mackey_glass.csv", delimiter=",", skiprows=1)
X, y = SERIES[:, :-1], SERIES[:, -1]


def compute_ndei(model):
    """Return the test RMSE of `model`, divided by the standard deviation of the target."""
    return float(np.sqrt(np.mean((np.ravel(model.predict(X[500:])) - y[500:]) ** 2)) / y[500:].std())


def time_fuzzydsl(**settings):
    """Return the CPU seconds and the NDEI of a fit with the method `settings`."""
    method = {"name": "anfis", "terms": 2, "shape": "bell", **settings}
    model = fuzzydsl.FuzzyRegressor(method, random_state=0)
    return measure_cpu_seconds(lambda: model.fit(X[:500], y[:500])), compute_ndei(model)


def time_peer(optimiser, learning_rate, timeout_seconds):
    """Return the peer's seconds to `TARGET_NDEI` with `optimiser` and `learning_rate`, and its best NDEI.

    The time is infinite if the target is not reached within `timeout_seconds`.
    """
    model = ANFISRegressor(
        n_mfs=2, mf_type="bell", optimizer=optimiser, learning_rate=learning_rate, epochs=1
    )
    start = time.process_time()
    model.fit(X[:500], y[:500])
    state = model.optimizer_.init_state(model.model_, X[:500], y[:500, None])
    elapsed_seconds, best_ndei = time.process_time() - start, compute_ndei(model)
    while best_ndei > TARGET_NDEI and elapsed_seconds < timeout_seconds:
        start = time.process_time()
        _, state = model.optimizer_.train_step(model.model_, X[:500], y[:500, None], state)
        elapsed_seconds += time.process_time() - start
        best_ndei = min(best_ndei, compute_ndei(model))
    return elapsed_seconds if best_ndei <= TARGET_NDEI else math.inf, best_ndei


def main():
    print_row("", "seconds", "NDEI")
    full_fit = time_fuzzydsl()
    shortest_fit = next(
        measurement
        for step_count in range(1, 41)
        if (measurement := time_fuzzydsl(steps=step_count))[1] <= TARGET_NDEI
    )
    print_row("fuzzydsl, to the end", *full_fit)
    print_row("fuzzydsl, to the goal", *shortest_fit)
    best_peer_seconds = PEER_TIMEOUT_SECONDS
    for optimiser, learning_rate in PEER_SETTINGS:
        elapsed_seconds, best_ndei = time_peer(optimiser, learning_rate, best_peer_seconds)
        print_row(
            f"anfis-toolbox, {optimiser} at {learning_rate:g}",
            elapsed_seconds if best_ndei <= TARGET_NDEI else f"> {best_peer_seconds:.3g}",
            best_ndei,
        )
        best_peer_seconds = min(best_peer_seconds, elapsed_seconds)
    print_row("times sooner, to the end", best_peer_seconds / full_fit[0])
    print_row("times sooner, to the goal", best_peer_seconds / shortest_fit[0])


if __name__ == "__main__":
    main()
