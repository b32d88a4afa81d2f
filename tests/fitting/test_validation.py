import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose

import fuzzydsl
from fuzzydsl.learning.fit.ridge import fit_ridge


def make_noise_table(seed, row_count=40, column_count=60):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(row_count, column_count))).add_prefix("x")


def test_folds_exclude_their_test_rows(spy, plane):
    spy.fit(plane, folds=4)
    full_problem, *folds = spy.problems
    test_sets = [set(full_problem.y) - set(fold.y) for fold in folds]
    assert [len(rows) for rows in test_sets] == [15] * 4
    assert set.union(*test_sets) == set(full_problem.y)
    assert min(fold.factors[0].range[1] for fold in folds) < full_problem.factors[0].range[1]


def test_leave_one_out_mean_error_matches_closed_form(spy, plane):
    table = plane[:10]
    validation = spy.fit(table, folds=50).targets["y"].validation
    assert validation.folds == 10
    assert validation.mean_error == pytest.approx(np.std(table.y) * 10 / 9, rel=1e-3)
    assert_allclose(validation.actual, table.y)


def test_true_factors_are_stable_and_error_is_recorded(plane):
    result = fuzzydsl.fit(plane, "y", {"method": {"name": "anfis", "max_factors": 2}})
    target_result = result.targets["y"]
    assert list(target_result.factors.values()) == pytest.approx([0.6, 0.4], abs=0.06)
    assert target_result.validation.stability == {"a": 1, "b": 1}
    assert target_result.validation.error == pytest.approx(0.05, rel=0.3)
    assert target_result.validation.linear_error == pytest.approx(0.05, rel=0.3)
    assert result.system.about["validation_error"] == pytest.approx(target_result.validation.error, rel=1e-3)
    assert not target_result.found_nothing


@pytest.mark.parametrize("seed", range(3))
def test_spurious_factors_fail_validation(seed):
    result = fuzzydsl.fit(make_noise_table(seed), "x0", {"method": {"name": "anfis", "steps": 2}})
    assert result.factors
    assert result.targets["x0"].found_nothing
    assert "do not rely on it" in str(result.system).replace("\n#", "")


def test_rules_are_independent_of_folds_and_workers(plane):
    method = {"name": "anfis", "steps": 2}
    serial = fuzzydsl.fit(plane, "y", {"method": method})
    with parallel_config(backend="threading", n_jobs=2):
        assert str(fuzzydsl.fit(plane, "y", {"method": method}).system) == str(serial.system)
    assert (
        fuzzydsl.fit(plane, "y", {"method": method, "fit": {"folds": 0}}).system.rules == serial.system.rules
    )


def test_too_few_rows_to_validate_are_reported(spy, plane):
    result = spy.fit(plane[:5], folds=5)
    assert result.targets["y"].validation is None
    assert [diagnostic.code for diagnostic in result.notices] == ["not-validated"]


def test_progress_is_monotonic_and_can_cancel(plane):
    events = []
    fuzzydsl.fit(plane, "y", {"method": "anfis", "fit": {"folds": 2}}, progress=events.append)
    fractions = [event.fraction for event in events]
    assert np.diff(fractions).min() > -1e-12
    assert (fractions[0], fractions[-1]) == pytest.approx((0, 1))

    def cancel(event):
        if event.loss is not None:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        fuzzydsl.fit(plane, "y", {"method": "anfis"}, progress=cancel)


@pytest.mark.parametrize("shape", [(30, 5), (12, 40)])
def test_ridge_matches_explicit_leave_one_out(shape):
    from sklearn.linear_model import Ridge

    rng = np.random.default_rng(0)
    design = rng.normal(size=shape)
    design -= design.mean(axis=0)
    y = design[:, :3].sum(axis=1) + rng.normal(size=len(design))
    solution = fit_ridge(design, y - y.mean())
    assert_allclose(solution.weights, Ridge(solution.penalty).fit(design, y).coef_, atol=1e-8)
    training_masks = ~np.eye(len(y), dtype=bool)
    predictions = [
        Ridge(solution.penalty).fit(design[is_training], y[is_training]).predict(design[~is_training])[0]
        for is_training in training_masks
    ]
    assert solution.error == pytest.approx(np.mean((y - predictions) ** 2), rel=1e-4)
