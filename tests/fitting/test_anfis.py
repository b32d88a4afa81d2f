import re
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fuzzydsl
from fuzzydsl.plugins.registry import get_default_registry
from fuzzydsl_builtin.methods.anfis.layout import make_grid_layout
from fuzzydsl_builtin.methods.anfis.network import AnfisNetwork
from fuzzydsl_builtin.methods.shapes import MembershipFamily


def fit_anfis(X, y, registry=None, **settings):
    return fuzzydsl.FuzzyRegressor({"name": "anfis", **settings}, random_state=0, registry=registry).fit(X, y)


def make_saddle_data(row_count=200, column_count=2):
    X = np.random.default_rng(0).uniform(-1, 1, (row_count, column_count))
    return X, np.sin(2 * X[:, 0]) * X[:, 1]


def test_mackey_glass_error_is_below_published_result(reference_data_directory):
    table = pd.read_csv(reference_data_directory / "data/series/mackey_glass_jang.csv").to_numpy()
    model = fit_anfis(table[:500, :-1], table[:500, -1])
    assert len(model.system_.rules) == 16
    assert np.sqrt(1 - model.score(table[500:, :-1], table[500:, -1])) < 0.0065


@pytest.mark.parametrize("shape", ["bell", "gaussian"])
def test_jacobian_matches_finite_differences(shape):
    rng, family = np.random.default_rng(0), MembershipFamily(get_default_registry()["membership"][shape])
    layout = make_grid_layout(family, [2, 3])
    network = AnfisNetwork(family, layout, rng.random((2, 20)), np.empty((0, 20)), rng.normal(size=20))
    forward_pass = network.run_forward_pass(layout.parameters)
    weights, steps = rng.normal(size=len(forward_pass.design)), 1e-5 * np.eye(layout.parameters.size)

    def predict(step):
        return (
            weights
            @ network.run_forward_pass(layout.parameters + step.reshape(layout.parameters.shape)).design
        )

    assert_allclose(
        network.compute_jacobian(forward_pass, weights),
        [(predict(delta) - predict(-delta)) / 2e-5 for delta in steps],
        atol=1e-4,
    )


def test_linear_model_is_written_in_table_units():
    X = pd.DataFrame({"year": np.linspace(2000, 2020, 50), "fuel": ["gas", "oil"] * 25})
    model = fit_anfis(X, 0.5 * X.year - 990 + 4 * (X.fuel == "oil"))
    assert_allclose(
        model.predict(pd.DataFrame({"year": [2003.3, 2010], "fuel": ["gas", "oil"]})), [11.65, 19], 1e-4
    )
    coefficients = re.findall(r"([\d.]+) \* year", str(model.system_))
    assert list(map(float, coefficients)) == pytest.approx([0.5, 0.5], abs=1e-4)


@pytest.mark.parametrize("shape", ["bell", "gaussian", "triangle", "trapezoid"])
@pytest.mark.parametrize("max_rules", [9, 6])
def test_grid_and_cluster_layouts_are_accurate_without_uncovered_regions(shape, max_rules):
    X, y = make_saddle_data()
    model = fit_anfis(X[:150], y[:150], shape=shape, terms=3, max_rules=max_rules, steps=12)
    assert len(model.system_.rules) <= max_rules
    assert model.score(X[150:], y[150:]) > 0.97
    grid_points = dict(
        zip(
            ["x0", "x1"],
            np.meshgrid(*[np.linspace(*variable.range, 15) for variable in model.system_.inputs]),
            strict=True,
        )
    )
    with warnings.catch_warnings(action="error"):  # A row that fires no rule would warn.
        model.system_.evaluate(grid_points)


def test_terms_are_named_in_ascending_order():
    for variable in fit_anfis(*make_saddle_data(), terms=3).system_.inputs:
        assert [term.name for term in variable.terms] == ["low", "medium", "high"]
        assert np.diff([term.shape.parameters[0] for term in variable.terms]).min() > 0


def test_extrapolated_predictions_are_bounded():
    model = fit_anfis(*make_saddle_data())
    assert np.abs(model.predict([[1e9, -1e9], [-1e300, 0.5]])).max() < 2


def test_screening_selects_informative_factors():
    X, _ = make_saddle_data(column_count=40)
    model = fit_anfis(
        X, X[:, 7] + X[:, 7] * X[:, 30] + X[:, 12] ** 2 + np.random.default_rng(1).normal(0, 0.1, 200)
    )
    assert set(model.factors_) == {"x7", "x12", "x30"}
    assert [diagnostic.code for diagnostic in model.result_.notices] == ["few-factors"]


def test_plugin_shape_with_declared_roles_is_trained():
    @fuzzydsl.operator(roles=("position", "width"))
    def cauchy(x, centre, width):
        return 1 / (1 + ((x - centre) / width) ** 2)

    class MembershipPlugin:
        @fuzzydsl.hookimpl
        def fuzzydsl_memberships(self):
            return {"cauchy": cauchy}

    X, y = make_saddle_data(60)
    [report] = (
        fit_anfis(X, y, fuzzydsl.Registry([MembershipPlugin()]), shape="cauchy").result_.targets["y"].reports
    )
    assert report.rows[-1]["rmse"] < 0.02


@pytest.mark.parametrize("method", ["anfis", "gmdh"])
def test_plugin_shape_with_inferred_roles_matches_builtin(method):
    def plain_bell(x, centre, width, slope):
        return 1 / (1 + np.abs((x - centre) / width) ** (2 * slope))

    class MembershipPlugin:
        @fuzzydsl.hookimpl
        def fuzzydsl_memberships(self):
            return {"plain_bell": plain_bell}

    (X, y), registry = make_saddle_data(60), fuzzydsl.Registry([MembershipPlugin()])
    plugin_predictions, builtin_predictions = (
        fit_anfis(X, y, registry, name=method, shape=shape).predict(X) for shape in ("plain_bell", "bell")
    )
    assert_allclose(plugin_predictions, builtin_predictions, atol=0.01)


@pytest.mark.parametrize("shape", ["sigmoid", "ramp", "points", "singleton", "bel"])
def test_non_unimodal_shape_is_rejected(shape):
    with pytest.raises(fuzzydsl.FuzzyDSLError, match=r"method\.shape"):
        fit_anfis(*make_saddle_data(), shape=shape)
