import numpy as np
import pytest

import fuzzydsl
from fuzzydsl.language.printer import print_rule
from fuzzydsl.reporting.pages.fitting import describe_fit


def fit_singleton(table, generations=15, config=(), **settings):
    base_config = {"optimiser": {"generations": generations}, "fit": {"folds": 0}}
    return fuzzydsl.fit(
        table, "y", {**base_config, "method": {"name": "singleton", **settings}, **dict(config)}
    )


def test_constant_is_target_nearest_to_rule_centre():
    table = {"x": [0, 30, 55, 100, 0, 90], "fuel": ["gas"] * 4 + ["oil"] * 2, "y": [1, 2, 3, 4, 5, 6]}
    assert sorted(map(print_rule, fit_singleton(table, terms=3).system.rules)) == [
        "IF x IS high AND fuel IS gas THEN y = 4",
        "IF x IS high AND fuel IS oil THEN y = 6",
        "IF x IS low AND fuel IS gas THEN y = 1",
        "IF x IS low AND fuel IS oil THEN y = 5",
        "IF x IS medium AND fuel IS gas THEN y = 3",
        "IF x IS medium AND fuel IS oil THEN y = 6",
    ]


def test_tuning_reduces_error_of_saved_file(plane):
    result = fit_singleton(plane, 40, terms={"a": 4, "B": 3, "c": 2}, holdout=0)
    system, [report] = fuzzydsl.parse(str(result.system)), result.targets["y"].reports
    assert ([len(variable.terms) for variable in system.inputs], len(system.rules)) == ([4, 3, 2], 24)
    error = np.sqrt(np.mean((system.evaluate(plane).y - plane.y) ** 2))
    assert error == pytest.approx(report.rows[-1]["rmse"], rel=0.01)
    assert error < 0.8 * report.rows[0]["rmse"]


def test_oversized_grid_uses_informative_factors(plane):
    result = fit_singleton(plane, max_rules=100)
    assert (result.factors, len(result.system.rules)) == (["a", "b"], 36)
    assert [diagnostic.code for diagnostic in result.notices] == ["few-factors"]


def test_optimiser_and_criterion_are_inherited_unless_overridden(plane):
    inherited = fit_singleton(plane, 3, {"criterion": "mae"}, terms=2).targets["y"].reports[0].rows[-1]
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="`optimiser` has no effect"):
        overridden = (
            fit_singleton(plane, 3, terms=2, optimiser={"generations": 5}).targets["y"].reports[0].rows[-1]
        )
    assert (inherited["generation"], list(inherited)[1], overridden["generation"]) == (3, "mae", 5)


@pytest.mark.parametrize("holdout", [0, 0.3])
def test_leave_range_false_keeps_triangles_within_range(plane, holdout):
    for variable in fit_singleton(plane, terms=3, leave_range=False, holdout=holdout).system.inputs:
        vertices = [vertex for term in variable.terms for vertex in term.shape.parameters]
        assert (min(vertices), max(vertices)) == variable.range


def test_qualitative_factors_need_no_tuning():
    system = fit_singleton({"fuel": ["gas", "oil"] * 3, "y": [1, 5] * 3}).system
    assert system.evaluate({"fuel": "oil"}) == {"y": 5}


def test_term_count_for_unknown_factor_is_rejected(plane):
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="no factor `aa`"):
        fit_singleton(plane, terms={"aa": 3})


@pytest.mark.parametrize(("holdout", "is_tuned"), [(0.3, False), (0, True)])
def test_triangles_fit_noise_only_without_holdout(holdout, is_tuned):
    x, noise = np.linspace(0, 1, 100), np.random.default_rng(0).normal(0, 0.3, 98)
    # The end rows give exact constants, so the initial system is the true function y = x.
    system = fit_singleton({"x": x, "y": x + np.pad(noise, 1)}, 60, terms=2, holdout=holdout).system
    assert np.allclose(system.evaluate({"x": x})["y"], x) != is_tuned


def test_significant_improvement_is_kept():
    x = np.linspace(0, 1, 200)
    system = fit_singleton({"x": x, "y": x**3}, 60, terms=2).system
    # The initial system is y = x, whose RMSE is the square root of 1/3 - 2/5 + 1/7.
    assert np.sqrt(np.mean((system.evaluate({"x": x})["y"] - x**3) ** 2)) < 0.5 * np.sqrt(8 / 105)


def test_default_grid_admits_five_factors_with_five_terms():
    values = np.random.default_rng(0).random((5, 12))
    result = fit_singleton({**dict(zip("abcde", values, strict=True)), "y": values.sum(axis=0)}, 1, terms=5)
    assert len(result.system.rules) == 5**5


def test_report_shows_population_and_terms_of_best_chromosome(plane):
    result = fit_singleton(plane, terms=2, holdout=0)
    [report] = result.targets["y"].reports
    population, terms = report.details
    fitnesses = [row["fitness"] for row in population.rows]
    assert (len(fitnesses), fitnesses, fitnesses[0]) == (20, sorted(fitnesses), report.rows[-1]["rmse"])
    saved_vertices = [term.shape.parameters for variable in result.system.inputs for term in variable.terms]
    vertices = [[row[key] for key in "abc"] for row in terms.rows]
    np.testing.assert_allclose(vertices, saved_vertices, atol=0.01 * np.ptp(saved_vertices))
    assert population.rows[-1]["genes of a"] in str(fuzzydsl.report(result))
    assert "fitness" not in describe_fit(result).render_text()
