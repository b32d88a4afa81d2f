"""End-to-end tests of `fit --method gmdh`."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose

import fuzzydsl
from fuzzydsl.config import configure
from fuzzydsl.language.printer import print_rule
from fuzzydsl.learning.fit.dataset import read_fit_data
from fuzzydsl.learning.fit.fit import fit
from fuzzydsl.learning.fit.hints import read_hints
from fuzzydsl.learning.fit.preparation import TrainingSample
from fuzzydsl.plugin_api import iter_clauses
from fuzzydsl.tables import as_table
from fuzzydsl_builtin.methods.gmdh import training
from fuzzydsl_builtin.methods.gmdh.networks import NetworkFactory
from fuzzydsl_builtin.methods.gmdh.settings import GmdhSettings

HINTS = """
IF a IS high AND b IS high THEN y IS high
IF a IS low THEN y IS low
IF b IS low OR NOT (c IS medium) THEN y IS low WITH 0.5
"""


def make_product_table(row_count, columns="abcdef", noise=0.05, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.random((row_count, len(columns))), columns=list(columns))
    return table.assign(y=4 * table.a * table.b + rng.normal(0, noise, row_count))


def fit_gmdh(table, rules=None, jobs=1, plugins=(), **settings):
    config = {"method": {"name": "gmdh", **settings}, "fit": {"folds": 0}, "jobs": jobs}
    return fit(table, "y", configure(config, fuzzydsl.Registry(plugins) if plugins else None), rules=rules)


def compute_relative_rmse(system, table):
    return np.sqrt(np.mean((fuzzydsl.parse(str(system)).evaluate(table).y - table.y) ** 2)) / table.y.std()


def make_factory_and_settings(table, rules, **settings):
    """Return the network factory for `table` with the hints `rules`, and the validated `settings`."""
    dataset, _ = read_fit_data(as_table(table), ["y"], read_hints(rules), configure(None), None)
    [(_, _, problem)] = TrainingSample(dataset, dataset.rows).problems
    gmdh_settings = GmdhSettings(
        **configure({"method": {"name": "gmdh", **settings}}).get_plugin("method").settings
    )
    return NetworkFactory(problem, gmdh_settings), gmdh_settings


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"descent": "row_by_row", "shrinkage": 0},
        {"criterion": "regularity", "split": "alternating", "second_criterion": "mae"},
        {"split": "time_order", "tnorm": "product", "snorm": "probabilistic_sum"},
    ],
)
@pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")  # New rows may lie outside the ranges.
def test_true_factors_are_selected(settings):
    system = fit_gmdh(make_product_table(60), HINTS, max_factors=2, **settings).system
    assert [variable.name for variable in system.inputs] == ["a", "b"]
    # A linear model of the true factors scores 0.38.
    assert compute_relative_rmse(system, make_product_table(2000, seed=1)) < 0.25


def test_subset_network_has_restricted_hints_and_generated_rules():
    factory, _ = make_factory_and_settings(make_product_table(20), HINTS)

    def list_antecedents(*subset):
        rules = factory.build_network(subset).structure.rules
        return [
            print_rule(rule).removeprefix("IF ").split(" THEN")[0].replace(" RELAXED 0.05", "")
            for rule in rules
        ]

    assert list_antecedents(0) == ["a IS high", "a IS low"]
    assert list_antecedents(0, 1) == ["a IS high AND b IS high", "a IS low", "b IS low"]
    assert list_antecedents(2, 3) == [
        "NOT (c IS medium)",
        "c IS low AND d IS low RELAXED 0.5",
        "c IS high AND d IS low RELAXED 0.5",
        "d IS low AND c IS medium RELAXED 0.5",
        "d IS high AND c IS high RELAXED 0.5",
    ]


@pytest.mark.parametrize("factor_count", [1, 2, 3, 6])
def test_generated_rules_read_every_factor_and_cover_every_pair_of_terms(factor_count):
    factory, _ = make_factory_and_settings(make_product_table(20), None)
    rules = factory.build_network(range(factor_count)).structure.rules
    antecedents = [
        {clause.variable: clause.term for clause in iter_clauses(rule.condition)} for rule in rules
    ]
    assert [len(antecedent) for antecedent in antecedents] == [factor_count] * 2 * factor_count
    for first, second in combinations(antecedents[0], 2):
        assert len({(antecedent[first], antecedent[second]) for antecedent in antecedents}) == 4


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("limits", [(0, 1), (-1, 1), (-5, 20)])
@pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")  # New rows may lie outside the ranges.
def test_product_is_learned_without_hints(limits, seed):
    table = pd.DataFrame(np.random.default_rng(seed).uniform(*limits, (620, 8)), columns=list("abcdefgh"))
    table["y"] = table.c * table.f
    assert 1 - compute_relative_rmse(fit_gmdh(table[:120]).system, table[120:]) ** 2 > 0.95


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"tnorm": {"name": "yager", "p": 3}, "snorm": "probabilistic_sum", "terms": 4},
        {"shape": "bell", "terms": 3},
    ],
)
def test_printed_rules_match_network_predictions(settings, monkeypatch):
    table = make_product_table(40, "abcd")
    table = table.assign(a=1e6 + 50 * table.a, b=table.b / 1e4, y=2000 + table.y, e=["u", "v", "w", "v"] * 10)
    table["y"] += (table.e == "w") + table.d
    hints = HINTS + "INPUT d [0, 0.9] some = gaussian(1, 0.5)\nIF d IS very some AND e IS w THEN y IS high"
    runs, train = [], training.SubsetTrainer.train
    monkeypatch.setattr(
        training.SubsetTrainer, "train", lambda *arguments: runs.append(train(*arguments)) or runs[-1]
    )
    system = fuzzydsl.parse(
        str(fit_gmdh(table, hints, freedom=4, stopping="mean", min_improvement=0, **settings).system)
    )
    assert len(system.inputs) >= 4
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="`d`"):
        predictions = system.evaluate(table).y
    assert_allclose(
        (predictions - table.y.mean()) / table.y.std(ddof=0), runs[-1].predictions[0, 0], atol=0.02
    )
    assert "some = gaussian(" in str(system)


def test_batched_training_matches_individual_training():
    factory, settings = make_factory_and_settings(make_product_table(20), HINTS)
    trainer = training.SubsetTrainer(factory, settings, [np.arange(10), np.arange(10, 20)])
    subsets = np.array([[3, 0], [4, 0], [5, 0]])
    sequential = [trainer.train(subsets[[index]]).predictions[0] for index in range(3)]
    assert np.array_equal(trainer.train(subsets).predictions, sequential)


def test_network_is_independent_of_other_partition():
    factory, settings = make_factory_and_settings(make_product_table(20), None)
    trainer = training.SubsetTrainer(factory, settings, [np.arange(10), np.arange(10, 20)])
    before = trainer.train(np.array([[0, 1]])).predictions[0]
    factory.scaling.table[-1, 10:] *= -1
    after = trainer.train(np.array([[0, 1]])).predictions[0]
    assert np.array_equal(before[0], after[0])
    assert not np.allclose(before[1], after[1])


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_result_is_independent_of_parallel_backend(backend, monkeypatch):
    table = make_product_table(20)
    sequential = fit_gmdh(table, HINTS, max_factors=2)
    monkeypatch.setattr(training, "TASK_COST", 5000)
    with parallel_config(backend=backend):
        parallel = fit_gmdh(table, HINTS, jobs=2, max_factors=2)
    assert parallel.system == sequential.system
    assert parallel.targets["y"].reports == sequential.targets["y"].reports


def test_qualitative_factor_is_selected():
    table = make_product_table(45).assign(fuel=["gas", "oil", "wood"] * 15)
    table["y"] = table.fuel.map({"gas": 10, "oil": 30, "wood": 15})
    system = fit_gmdh(table, max_factors=1, epochs=100).system
    predicted = [system.evaluate({"fuel": fuel})["y"] for fuel in ("gas", "oil", "wood")]
    assert predicted == pytest.approx([10, 30, 15], abs=0.5)


def test_unmentioned_penalty_multiplies_criterion_per_factor():
    def get_first_level(rules, penalty):
        result = fit_gmdh(
            make_product_table(20, "abc", seed=1),
            rules,
            unmentioned_penalty=penalty,
            freedom=1,
            max_factors=1,
        )
        [level] = result.targets["y"].reports[0].rows
        return level["best"], level["mean criterion"]

    irrelevant_hint = "IF c IS high THEN y IS high"
    assert get_first_level(irrelevant_hint, 1.1) == (
        get_first_level(irrelevant_hint, 1)[0],
        pytest.approx(1.1 * get_first_level(irrelevant_hint, 1)[1]),
    )
    assert get_first_level(irrelevant_hint, 100)[0] == ["c"]
    assert get_first_level(None, 100) == get_first_level(None, 1)


@pytest.mark.parametrize("limits", ["[0, 100]", "[2, 2.1]", "[200, 300]"])
def test_mismatched_target_range_preserves_accuracy(limits):
    table, hints = (
        make_product_table(40, "ab"),
        f"OUTPUT y {limits} TERMS small, large\nIF a IS high THEN y IS large",
    )
    assert compute_relative_rmse(fit_gmdh(table, hints).system, table) < 0.5


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1, 1e9)])
def test_fit_is_invariant_to_units(scale, offset):
    table = make_product_table(30, "abc")
    expected, rescaled = (
        fit_gmdh(data, HINTS).system.evaluate(data).y for data in (table, offset + scale * table)
    )
    assert_allclose((rescaled - offset) / scale, expected, atol=0.1)


def test_extrapolated_predictions_are_bounded():
    system = fit_gmdh(make_product_table(30), max_factors=2).system
    with pytest.warns(fuzzydsl.FuzzyDSLWarning):
        assert -2 < system.evaluate({variable.name: 1e9 for variable in system.inputs})["y"] < 6


class SplitAndCriterionPlugin:
    @fuzzydsl.hookimpl
    def fuzzydsl_splits(self):
        return {
            "odd": lambda target, rng: np.arange(len(target)) % 2 == 1,
            "none": lambda target, rng: target > 99,
        }

    @fuzzydsl.hookimpl
    def fuzzydsl_external_criteria(self):
        return {
            "worst": lambda actual, a, b, in_a: np.abs(np.where(in_a, b, a) - actual).max(),
            "undefined": lambda actual, a, b, in_a: np.nan,
            "broken": lambda actual, a, b, in_a: a,
        }


def test_plugins_provide_splits_and_criteria():
    result = fit_gmdh(
        make_product_table(60),
        HINTS,
        plugins=[SplitAndCriterionPlugin()],
        split="odd",
        criterion="worst",
        max_factors=2,
    )
    assert sorted(result.factors) == ["a", "b"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"split": "none"}, "does not give two halves"),
        ({"criterion": "undefined"}, "`undefined` is undefined"),
        ({"criterion": "broken"}, "must return one number"),
        ({"shape": "gausian"}, "did you mean `gaussian`"),
        ({"shape": "sigmoid"}, "one with a peak"),
        ({"freedom": 0}, "`freedom` cannot be `0`"),
    ],
)
def test_invalid_plugin_or_setting_is_named_in_error(settings, message):
    with pytest.raises(fuzzydsl.FuzzyDSLError, match=message):
        fit_gmdh(make_product_table(10), plugins=[SplitAndCriterionPlugin()], **settings)


def test_command_reports_levels_and_stop_reason(run_cli):
    make_product_table(30).to_csv("table.csv", index=False)
    options = ["--set", "method.subsets=10", "--set", "method.max_factors=2", "--set", "method.freedom=2"]
    code, out, _ = run_cli(
        "fit", "table.csv", "--target", "y", "--method", "gmdh", "-o", "m.fuzzy", "--json", *options
    )
    [report] = json.loads(out)["targets"][0]["reports"]
    assert code == 0
    assert [(row["tried"], row["subsets"]) for row in report["rows"]] == [(6, "all"), (9, "extensions")]
    assert report["rows"][0]["kept"] == 2
    assert "`max_factors` allows no more than 2 factors" in report["conclusion"]
    assert "only extensions" in report["conclusion"]


def test_operators_section_configures_networks():
    table = {"x": np.arange(12.0) % 5, "z": np.arange(12.0) % 3, "y": np.arange(12.0) % 5 + 1}
    config = {"method": "gmdh", "fit": {"folds": 0}, "operators": {"tnorm": "product", "outside": "extend"}}
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="`operators.outside` has no effect"):
        result = fuzzydsl.fit(table, "y", config)
    assert result.method["tnorm"] == {"name": "product"}
