"""`--method auto` chooses between `compact` and `self_organising`, and reports the alternatives."""

from pathlib import Path

import numpy as np
import pytest

import fuzzydsl
from fuzzydsl_builtin.methods.auto.selection import CandidateModel, TradeOff


def fit_auto(table, progress=lambda event: None, **settings):
    return fuzzydsl.fit(table, "y", {"method": settings, "fit": {"folds": 0}}, progress=progress)


def get_chosen_row(result):
    [report] = result.targets["y"].reports
    [row] = [row for row in report.rows if row["setting"] == "chosen"]
    return row


def make_table(formula, noise, row_count=400, column_count=4):
    rng = np.random.default_rng(0)
    values = rng.random((column_count, row_count))
    table = {f"x{index}": column for index, column in enumerate(values)}
    return table | {"y": formula(values) + rng.normal(0, noise, row_count)}


def compute_ramp_product(x):
    return 8 * np.clip((x[0] - 0.5) / 0.3, 0, 1) * np.clip((0.5 - x[1]) / 0.4, 0, 1) + 2 * x[2]


def make_labelled_table():
    table = make_table(lambda x: x[0] + x[1] + x[2], 0.1)
    return table | {"y": np.array(["ash", "birch", "cedar"])[np.digitize(table["y"], [1.2, 1.8])]}


@pytest.mark.parametrize(
    ("errors", "rows_per_factor", "expected_tolerance", "expected_rule_count"),
    [
        ([2, 1.06, 1.0345, 1.02, 1], 50, 0.035, 8),
        ([2, 1.005, 1.002, 1.001, 1], 50, 0.01, 4),
        ([2, 1.5, 1.2, 1.08, 1], 50, 0.1, 15),
        ([2, 1.5, 1.3, 1.2, 1], 50, 0.1, 90),
        ([2, 1.06, 1.0345, 1.02, 1], 2, 0, 90),
        ([2, 1, 0.5, 0.1, 0], 50, 0.1, 90),
    ],
)
def test_default_tolerance_is_least_that_admits_ten_rules(
    errors, rows_per_factor, expected_tolerance, expected_rule_count
):
    sizes = zip([1, 4, 8, 15, 90], errors, strict=True)
    trade_off = TradeOff([CandidateModel("", 3 * count, count, error, None) for count, error in sizes])
    tolerance = trade_off.compute_default_tolerance(rows_per_factor)
    assert tolerance == expected_tolerance
    assert trade_off.models[trade_off.select_index(tolerance)].rule_count == expected_rule_count


def test_few_rules_are_chosen_where_they_suffice():
    row = get_chosen_row(fit_auto(make_table(compute_ramp_product, 0.5)))
    assert (row["method"], row["rules"]) == ("compact", 3)
    assert row["estimated_RMSE"] == pytest.approx(0.5, rel=0.1)


def test_dense_linear_target_is_left_to_self_organising():
    row = get_chosen_row(fit_auto(make_table(lambda x: x.sum(axis=0), 0.2, 150, 30)))
    assert row["method"] == "self_organising"
    assert row["estimated_RMSE"] == pytest.approx(0.2, rel=0.5)


@pytest.mark.parametrize(
    "table", [make_table(lambda x: np.sin(9 * x[0]) * x[1], 0.02, 200), make_labelled_table()]
)
def test_each_reported_setting_gives_its_model(table):
    [report] = fit_auto(table).targets["y"].reports
    other_rows = [row for row in report.rows if row["setting"] != "chosen"]
    assert len(other_rows) >= 2
    for row in (other_rows[0], other_rows[len(other_rows) // 2], other_rows[-1]):
        result = fit_auto(table, tolerance=float(row["setting"].partition("=")[2]))
        assert get_chosen_row(result) == {**row, "setting": "chosen"}
        assert len(result.system.rules) == row["rules"]


@pytest.mark.parametrize("table", [make_table(lambda x: x.sum(axis=0), 0.01), make_labelled_table()])
@pytest.mark.parametrize("max_rules", [2, 7])
def test_limits_apply_to_whole_target(table, max_rules):
    system = fit_auto(table, max_rules=max_rules, max_factors=2).system
    assert len(system.rules) <= max_rules
    assert 1 <= len(system.inputs) <= 2


@pytest.mark.parametrize("fraction", [0.2, 0.55])
def test_interrupted_classifier_predicts_every_label(fraction):
    table = make_labelled_table()

    def interrupt_fit(event):
        if event.fraction > fraction:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as interruption:
        fit_auto(table, interrupt_fit)
    assert set(interruption.value.result.system.evaluate(table)["y"]) == {"ash", "birch", "cedar"}


def test_readme_shows_the_rules_that_fit_writes():
    root = Path(__file__).parents[2]
    excerpt = (root / "README.md").read_text(encoding="utf-8").split("```text\n")[1].split("```")[0]
    text = str(fuzzydsl.fit(root / "examples/penguins.csv", "body_mass_g", {"fit": {"folds": 0}}).system)
    for part in excerpt.split("...\n"):
        assert part in text
