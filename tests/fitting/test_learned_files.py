"""The properties of every learned file: term names, support, limits, true effects and calibrated points."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import fuzzydsl
from fuzzydsl.learning.fit.calibration import calibrate_scores
from fuzzydsl.learning.fit.term_naming import merge_terms
from fuzzydsl.model.prediction_limits import compute_prediction_limits
from fuzzydsl.model.shapes import TermShape
from fuzzydsl.model.terms import row_of_triangles
from fuzzydsl.model.variables import Term
from fuzzydsl.plugins.registry import get_default_registry

pytestmark = pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")

METHODS = [
    {"name": "self_organising"},
    {"name": "anfis", "steps": 3},
    {"name": "gmdh", "epochs": 20},
    {"name": "singleton", "terms": 3, "optimiser": {"name": "evolution_strategy", "generations": 2}},
]
for_each_method = pytest.mark.parametrize("method", METHODS, ids=lambda method: method["name"])


def fit_and_reparse(table, target="y", method="self_organising", **options):
    result = fuzzydsl.fit(table, target, {"method": method, "fit": {"folds": 0}}, **options)
    return fuzzydsl.parse(str(result.system))


def make_skewed_table(row_count, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"a": rng.exponential(size=row_count), "b": rng.random(row_count)})


def get_supports(system):
    return [int(re.match(r"# support (\d+) rows?", rule.inline_comment)[1]) for rule in system.base.rules]


@for_each_method
def test_term_names_are_unnumbered_and_true_with_several_targets(method):
    table = make_skewed_table(120)
    table = table.assign(y=np.sqrt(table.a) * table.b, z=np.where(table.a > 2 * table.b, "p", "q"))
    system = fit_and_reparse(table, ["y", "z"], method)
    assert len(get_supports(system)) == len(system.rules)
    assert not any(re.search(r"\d|_of_|_for_", t.name) for v in system.base.variables for t in v.terms)
    for variable in system.inputs:
        ranks = table[variable.name].rank(pct=True)
        for term in variable.terms:
            centre = np.average(ranks, weights=TermShape.from_term(term)(table[variable.name].to_numpy()))
            assert centre > 0.45 if "high" in term.name else centre < 0.65, (variable.name, term)


def test_terms_that_outnumber_the_vocabulary_are_named_by_value():
    terms = [Term(name=f"level_{i}", shape=shape) for i, shape in enumerate(row_of_triangles(range(-10, 11)))]
    merged = merge_terms(terms, (), np.linspace(-10, 10, 21), get_default_registry())
    assert [merged[terms[index]].name for index in (0, 10, 13)] == ["about_minus_10", "about_0", "about_3"]


def test_support_is_the_sum_of_strengths_in_rows_with_a_known_target():
    table = pd.DataFrame({"kind": ["p"] * 60 + ["q"] * 30 + ["r"] * 2})
    table["y"] = table.kind.map({"p": 0, "q": 5, "r": 9}) + np.random.default_rng(0).normal(0, 0.1, 92)
    table.loc[60:69, "y"] = np.nan
    assert get_supports(fit_and_reparse(table)) == [82, 20]


def test_self_organising_has_only_supported_rules_and_no_private_variables():
    table = make_skewed_table(300).assign(c=make_skewed_table(300, seed=1).a)
    system = fit_and_reparse(table.assign(y=np.sin(2 * table.a) * table.c + np.sin(9 * table.b)))
    assert min(get_supports(system)) >= 5
    assert [variable.name for variable in system.base.variables] == ["a", "b", "c", "y"]
    assert "curve(b, " in str(system)


@for_each_method
def test_indicator_predictions_stay_within_unit_interval(method):
    table = make_skewed_table(150)
    system = fit_and_reparse(table.assign(y=1.0 * (table.a + table.b > 1.5)), method=method)
    predictions = system.evaluate(make_skewed_table(500, seed=1) * 5 - 2)["y"]
    assert 0 <= predictions.min() < predictions.max() <= 1


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([10, 20, 50], (0, 60)),
        ([1, 20, 41], (0, 51)),
        ([-41, -20, -1], (-51, 0)),
        ([-10, 0, 30], (-20, 40)),
        ([0.05, 0.5, 0.95], (0, 1)),
        ([60, 70, 80] + [100] * 5, (50, 100)),
        ([0] * 99 + [1], (0, 1)),
    ],
)
def test_prediction_limits_respect_sign_and_ceilings(values, expected):
    assert compute_prediction_limits(np.array(values, dtype=float)) == expected


def test_declared_range_limits_predictions():
    table = make_skewed_table(50)
    system = fit_and_reparse(table.assign(y=3 + table.b), rules="OUTPUT y [-2, 5]")
    assert system.evaluate(pd.DataFrame({"b": [-4, -9, 9]}))["y"].tolist() == pytest.approx([-1, -2, 5])


@pytest.mark.parametrize("is_classifier", [False, True])
def test_stated_effect_has_the_sign_of_the_average_effect(is_classifier):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"plan": rng.choice(["no", "yes"], 1500, p=[0.7, 0.3]), "x": rng.uniform(-1, 1, 1500)}
    )
    # The plan lowers the probability at the median of x, and raises it by 0.2 on average.
    y = rng.random(1500) < 0.3 + (table.plan == "yes") * (0.9 * table.x.abs() - 0.25)
    text = str(fit_and_reparse(table.assign(y=np.where(y, "stay", "go") if is_classifier else 1.0 * y)))
    [rule] = re.findall(r"# The effect of `plan`.*\n(.*)", text)
    assert re.search(r"plan IS yes THEN (y \+=|y IS stay POINTS \d|y IS go POINTS -)", rule)


def test_calibration_recovers_known_scale_and_offsets():
    rng = np.random.default_rng(0)
    scores, offsets = rng.random((20_000, 3)), np.array([1, 0, -1])
    probabilities = softmax(2 * scores + offsets, axis=1)
    codes = (rng.random((20_000, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    fitted_scales, fitted_offsets = calibrate_scores(scores, codes, parameter_count=3)
    assert fitted_scales == pytest.approx([2, 2, 2], abs=0.2)
    assert fitted_offsets - fitted_offsets.mean() == pytest.approx(offsets, abs=0.15)


@for_each_method
def test_classifier_probabilities_approach_the_true_ones(method):
    table, test_table = make_skewed_table(600)[["b"]], make_skewed_table(500, seed=1)[["b"]]
    labels = np.where(np.random.default_rng(2).random(600) < expit(8 * table.b - 5), "yes", "no")
    model = fuzzydsl.FuzzyClassifier(method=method, random_state=0).fit(table, labels)
    assert model.system_.structure.uses_points("y")
    assert np.abs(model.predict_proba(test_table)[:, 1] - expit(8 * test_table.b - 5)).mean() < 0.08


def test_label_without_training_rows_never_wins():
    table = make_skewed_table(100)
    table["y"] = np.where(table.b > 0.5, "p", "q")
    system = fit_and_reparse(table, rules="OUTPUT y ONE OF absent, p, q")
    assert (system.evaluate(table.drop(columns="y"))["y"] == table.y).mean() > 0.95
    assert "absent" not in set(system.evaluate(make_skewed_table(200, seed=1))["y"])
