import numpy as np
import pandas as pd
import pytest

import fuzzydsl
from fuzzydsl.config import configure
from fuzzydsl.learning.fit.baselines import fit_linear_model


class SpyMethodPlugin:
    """A plugin whose method `spy` records each `TrainingData` in `problems`, and fits a linear model."""

    def __init__(self):
        self.problems = []

    @fuzzydsl.hookimpl
    def fuzzydsl_methods(self):
        def record_and_fit(problem, rng):
            self.problems.append(problem)
            return fit_linear_model(problem, rng)

        return {"spy": record_and_fit}

    def fit(self, table, target="y", rules=None, factors=None, **fit_settings):
        config = configure({"method": "spy", "fit": {"folds": 0, **fit_settings}}, fuzzydsl.Registry([self]))
        return fuzzydsl.fit(table, target, config, rules=rules, factors=factors)


@pytest.fixture
def spy():
    return SpyMethodPlugin()


@pytest.fixture
def plane():
    """Return 60 rows of y = 3a - 2b plus noise, with an irrelevant column c."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((60, 3)), columns=["a", "b", "c"])
    return table.assign(y=3 * table.a - 2 * table.b + rng.normal(0, 0.05, 60))
