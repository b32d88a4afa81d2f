"""The default method on tables with a known formula, tested through its printed rule text."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest

import fuzzydsl
from fuzzydsl.learning.fit.fit import fit
from fuzzydsl_builtin.methods.self_organising import learner, refitting

HINTS = """
IF {0} IS high AND {1} IS high THEN y IS high
IF {0} IS low THEN y IS low
IF {1} IS low THEN y IS low
IF {2} IS high THEN y IS low
"""


def make_uniform_table(row_count, column_count, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((row_count, column_count))).add_prefix("x")


def make_noise(row_count, std, seed=0):
    return np.random.default_rng([seed, 1]).normal(0, std, row_count)


def fit_and_reparse(table, y, rules=None, **settings):
    config = {"fit": {"folds": 0}, "method": {"name": "self_organising", **settings}}
    return fuzzydsl.parse(str(fit(table.assign(y=y), "y", config, rules=rules).system))


def predict(system, table):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fuzzydsl.FuzzyDSLWarning)  # New rows lie outside the ranges.
        return np.asarray(system.evaluate(table)["y"])


def compute_relative_rmse(system, formula, table):
    return float(np.sqrt(np.mean((predict(system, table) - formula(table)) ** 2)) / np.std(formula(table)))


def get_input_names(system):
    return {variable.name for variable in system.inputs}


def compute_friedman(data):
    return 10 * np.sin(np.pi * data.x0 * data.x1) + 20 * (data.x2 - 0.5) ** 2 + 10 * data.x3 + 5 * data.x4


def compute_product(data):
    return 4 * data.x0 * data.x1 - 2 * data.x2**2


def make_spectra(row_count, seed):
    """Return 60 noisy measurements of three latent variables, and the first latent minus the second."""
    latent = np.random.default_rng(seed).normal(size=(row_count, 3))
    measurements = latent @ np.random.default_rng(99).normal(size=(3, 60))
    measurements += np.random.default_rng([seed, 2]).normal(0, 2, measurements.shape)
    return pd.DataFrame(measurements).add_prefix("x"), latent[:, 0] - latent[:, 1]


@pytest.fixture(scope="module")
def friedman_model():
    table = make_uniform_table(100, 100)
    return fit_and_reparse(table, compute_friedman(table) + make_noise(100, 1))


def test_five_true_factors_are_selected_from_square_table(friedman_model):
    assert get_input_names(friedman_model) == {"x0", "x1", "x2", "x3", "x4"}
    assert compute_relative_rmse(friedman_model, compute_friedman, make_uniform_table(500, 5, seed=1)) < 0.2


def test_groups_are_commented_and_sorted_by_effect(friedman_model):
    effect_stds = [
        float(size) for size in re.findall(r"^# .*: typically ±([\d.]+)\.$", str(friedman_model), re.M)
    ]
    assert len(effect_stds) >= 4
    assert effect_stds == sorted(effect_stds, reverse=True)
    assert "# What `x0` and `x1` add together" in str(friedman_model)


def test_numbers_have_at_most_four_decimals(friedman_model):
    assert not re.search(r"\.\d{5}", str(friedman_model))


def test_pure_noise_seldom_selects_factors():
    models = [
        fit_and_reparse(make_uniform_table(50, 60, seed), make_noise(50, 1, seed)) for seed in range(10)
    ]
    assert sum(bool(get_input_names(model)) for model in models) <= 1
    assert "No factor explains `y`" in str(min(models, key=lambda model: len(model.rules)))


@pytest.mark.parametrize("row_count", [5, 8, 300])
def test_exact_linear_coefficient_is_recovered_and_extrapolated(row_count):
    table = make_uniform_table(row_count, 2)
    system = fit_and_reparse(table, 13 - 2.5 * table.x1)
    assert "- 2.5 * x1" in str(system)
    assert predict(system, pd.DataFrame({"x1": [-0.3, 1.3]})) == pytest.approx([13.75, 9.75], abs=1e-3)


def test_interaction_without_main_effects_is_selected():
    def compute_saddle(data):
        return (data.x7 - 0.5) * (data.x21 - 0.5)

    table = make_uniform_table(300, 40)
    system = fit_and_reparse(table, compute_saddle(table) + make_noise(300, 0.03))
    assert get_input_names(system) == {"x7", "x21"}
    assert compute_relative_rmse(system, compute_saddle, make_uniform_table(500, 40, seed=1)) < 0.1


def test_multiplicative_effects_select_log_transform():
    def compute_growth(data):
        return np.exp(2 * data.x0 + 1.5 * data.x1 - data.x2)

    table = make_uniform_table(120, 4)
    system = fit_and_reparse(table, compute_growth(table) * np.exp(make_noise(120, 0.05)))
    assert "AS log" in str(system)
    assert compute_relative_rmse(system, compute_growth, make_uniform_table(500, 4, seed=1)) < 0.05


def test_additive_effects_keep_positive_target_untransformed(friedman_model):
    assert "AS log" not in str(friedman_model)


def test_qualitative_factor_gets_main_effect_and_interaction():
    def compute_yield(data):
        return data.soil.map({"clay": 0, "loam": 2, "sand": -1}) + 3 * data.x0 * (data.soil == "sand")

    table = make_uniform_table(200, 14).assign(
        soil=["clay", "clay", "loam", "sand"] * 50, side=["n", "s", "e", "w", "c"] * 40
    )
    system = fit_and_reparse(table, compute_yield(table) + make_noise(200, 0.1))
    assert get_input_names(system) == {"x0", "soil"}
    assert compute_relative_rmse(system, compute_yield, table) < 0.06


def test_rare_labels_of_high_cardinality_factor_get_no_rule():
    shops = ["main"] * 200 + ["annex"] * 100 + [f"kiosk {index % 40}" for index in range(120)]
    table = pd.DataFrame({"shop": shops})
    system = fit_and_reparse(table, 5.0 * (table.shop == "annex") + make_noise(420, 0.1), max_rules=10)
    assert len(system.rules) <= 10
    assert predict(system, table.iloc[[0, 200, -1]]) == pytest.approx([0, 5, 0], abs=0.2)


def test_dense_model_combines_many_weak_factors():
    (table, y), (test_table, expected) = make_spectra(60, seed=0), make_spectra(500, seed=1)
    system, sparse = fit_and_reparse(table, y), fit_and_reparse(table, y, max_factors=4)
    assert len(get_input_names(system)) > 15
    assert compute_relative_rmse(system, lambda _: expected, test_table) < 0.8 * compute_relative_rmse(
        sparse, lambda _: expected, test_table
    )


def test_correlated_columns_do_not_prevent_sparse_selection():
    table = make_uniform_table(60, 50) + make_uniform_table(60, 1, seed=5).to_numpy()
    assert get_input_names(fit_and_reparse(table, 3 * table.x0 - 2 * table.x9 + make_noise(60, 0.2))) == {
        "x0",
        "x9",
    }


@pytest.mark.parametrize("limit", [1, 2, 3, 4, 6, 12, 25])
def test_rule_and_factor_limits_are_respected(limit):
    table = make_uniform_table(200, 6)
    for columns, y in [(table, compute_friedman(table) + make_noise(200, 0.3)), make_spectra(60, seed=0)]:
        assert min(limit, 2) <= len(fit_and_reparse(columns, y, max_rules=limit).rules) <= limit
        assert 1 <= len(get_input_names(fit_and_reparse(columns, y, max_factors=limit))) <= limit


@pytest.mark.parametrize("kind", ["curves", "logarithm", "cancelling"])
def test_extrapolated_predictions_stay_near_target_range(kind):
    table = make_uniform_table(150, 5)
    if kind == "cancelling":
        table["x1"] = table.x0 + make_noise(150, 0.001)
    y = {
        "curves": compute_friedman(table),
        "logarithm": np.exp(3 * table.x0 + 2 * table.x1),
        "cancelling": 1000 * (table.x1 - table.x0) + np.sin(6 * table.x2),
    }[kind]
    extrapolated = predict(fit_and_reparse(table, y), (make_uniform_table(500, 5, seed=1) - 0.5) * 1e6)
    assert y.min() - 2 * np.ptp(y) < extrapolated.min() <= extrapolated.max() < y.max() + 2 * np.ptp(y)


def test_sum_of_cancelling_grids_is_clipped():
    table = make_uniform_table(400, 3)
    table["x1"] = table.x0 + make_noise(400, 0.02)
    y = 50 * (np.sin(3 * table.x1) - np.sin(3 * table.x0)) + make_noise(400, 0.05, seed=1)
    system = fit_and_reparse(table, y)
    assert compute_relative_rmse(system, lambda _: y, table) < 0.2
    assert np.abs(predict(system, make_uniform_table(500, 3, seed=1))).max() < np.abs(y).max() + 0.3 * np.ptp(
        y
    )


def test_correct_hints_reduce_error_and_incorrect_hints_are_ignored():
    test_table, hinted_errors, unchanged_count = make_uniform_table(500, 30, seed=99), [], 0
    for seed in range(6):
        table = make_uniform_table(16, 30, seed)
        y = compute_product(table) + make_noise(16, 0.2, seed)
        hinted_errors.append(
            compute_relative_rmse(
                fit_and_reparse(table, y, HINTS.format("x0", "x1", "x2")), compute_product, test_table
            )
        )
        wrongly_hinted = fit_and_reparse(table, y, HINTS.format("x5", "x6", "x7"))
        unchanged_count += np.array_equal(
            predict(wrongly_hinted, test_table), predict(fit_and_reparse(table, y), test_table)
        )
    assert np.median(hinted_errors) < 0.35
    assert unchanged_count >= 5


def test_hint_keeps_its_terms_and_is_never_reversed():
    hint = """
    INPUT x0 [0, 1] risky = trapezoid(0.3, 0.33, 0.6, 0.63)
    INPUT x1 [0, 1] wet = ramp(0.5, 0.55)
    IF x0 IS risky OR x1 IS wet THEN y IS {}
    """
    table = make_uniform_table(120, 4)
    risky, wet = (
        np.interp(table.x0, [0.3, 0.33, 0.6, 0.63], [0, 1, 1, 0]),
        np.interp(table.x1, [0.5, 0.55], [0, 1]),
    )
    y = 4 * (risky + wet - risky * wet) + make_noise(120, 0.1)
    [size] = re.findall(
        r"IF x0 IS risky OR x1 IS wet THEN y \+= (\S+)", str(fit_and_reparse(table, y, hint.format("high")))
    )
    assert float(size) == pytest.approx(4, abs=0.1)
    assert "risky" not in str(fit_and_reparse(table, y, hint.format("low")))


@pytest.mark.parametrize("scale", [np.asarray, np.exp])
def test_refit_uses_rows_outside_search_sample(monkeypatch, scale):
    def expected(data):
        return scale(data.x0 + np.abs(data.x1 - 0.5) * 2 + (data.kind == "b"))

    for module in (learner, refitting):
        monkeypatch.setattr(module, "MAX_SEARCH_ROWS", 300)
    table = make_uniform_table(20_000, 3).assign(kind=["a", "b"] * 10_000)
    y = expected(table) + make_noise(20_000, 0.2) * (1 if scale is np.asarray else expected(table) / 2)
    assert compute_relative_rmse(fit_and_reparse(table, y), expected, table) < 0.7 * compute_relative_rmse(
        fit_and_reparse(table[:300], y[:300]), expected, table
    )


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e-9), (-5, 1e12)])
def test_fit_is_invariant_to_units(shift, scale):
    table = make_uniform_table(150, 5)
    y = (compute_friedman(table) + make_noise(150, 0.5)) * scale - abs(shift)
    rescaled = table * scale + shift
    assert compute_relative_rmse(fit_and_reparse(rescaled, y), lambda _: y, rescaled) < 0.15


@pytest.mark.parametrize("row_count", [4, 5, 7, 12])
def test_small_tables_with_ties_give_finite_predictions(row_count):
    for seed in range(5):
        table = (make_uniform_table(row_count, 7, seed) * 3).round()
        y = table.x0 + (make_noise(row_count, 1, seed) > 0) + 0.5
        assert np.isfinite(predict(fit_and_reparse(table, y), table)).all()


def test_linear_term_merged_into_grid_adds_no_rule():
    table = make_uniform_table(100, 2)
    system = fit_and_reparse(table, table.x0 + 2 * table.x1 + 5 * table.x0 * table.x1, max_rules=4)
    assert len(system.rules) == 4
    assert "IF x0 IS high AND x1 IS high THEN" in str(system)
