"""The compact learner recovers known functions and keeps its limits."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from fuzzydsl_builtin.methods.compact import candidates
from fuzzydsl_builtin.methods.compact.factors import HintPrior, TrainingFactors
from fuzzydsl_builtin.methods.compact.learner import SearchOptions, fit_classifier, fit_regressor
from fuzzydsl_builtin.methods.compact.model import HintAntecedent, Inputs, IsMissing, LabelSet, Ramp


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_factors(values, qualitative=(), hints=(), **inputs):
    return TrainingFactors(Inputs(values, **inputs), np.isin(np.arange(values.shape[1]), qualitative), hints)


def fit_path(factors, target, **options):
    rng = np.random.default_rng(0)
    return fit_regressor(factors, target, rng, SearchOptions(**options))


def compute_interaction(values):
    return 10 + 8 * np.clip((values[:, 0] - 0.5) / 0.3, 0, 1) * np.clip((0.5 - values[:, 1]) / 0.4, 0, 1)


def test_recovers_product_of_ramps(rng):
    values = rng.random((1000, 4))
    model = fit_path(
        make_factors(values), compute_interaction(values) + rng.normal(0, 0.2, 1000)
    ).build_model()
    high, low = sorted((condition.term for condition in model.rules[0].conditions), key=lambda t: t.factor)
    assert_allclose([high.zero_at, high.one_at, low.zero_at, low.one_at], [0.5, 0.8, 0.5, 0.1], atol=0.03)
    assert_allclose([model.base[0], model.rules[0].constant], [10, 8], atol=0.3)


@pytest.mark.parametrize("seed", range(4))
def test_every_model_on_path_is_readable(seed):
    rng = np.random.default_rng(seed)
    values = np.column_stack([rng.lognormal(size=200), rng.integers(0, 4, 200), 1e6 + rng.random(200)])
    target = np.sin(3 * values[:, 0]) * values[:, 1] + 5 * values[:, 2] + 0.2 * rng.standard_t(2, 200)
    factors = make_factors(values)
    path = fit_path(factors, target, max_rules=8)
    assert 3 <= len(path.estimated_errors) <= 9
    for size in range(len(path.estimated_errors)):
        model = path.build_model(size)
        assert len(model.rules) == size
        assert max(Counter(term.factor for term in model.terms).values(), default=0) <= 4
        for term in model.terms:
            assert term.compute_degrees(factors.inputs).mean() < 0.55
        for rule in model.rules:
            assert len(rule.conditions) <= 3
            assert rule.support == pytest.approx(rule.compute_strengths(factors.inputs).sum())
            assert rule.support >= 5


def test_estimated_error_matches_noise_deviation(rng):
    values = rng.random((1500, 3))
    path = fit_path(make_factors(values), compute_interaction(values) + rng.normal(0, 0.5, 1500))
    assert path.estimated_errors[path.selected_size] == pytest.approx(0.5, rel=0.06)


def test_groups_labels_and_reads_missingness(rng):
    labels, missing = rng.integers(0, 8, 600), rng.random((600, 2)) < [0, 0.2]
    values = np.column_stack([labels, np.where(missing[:, 1], 0.5, rng.random(600))])
    target = 3.0 * np.isin(labels, [1, 4, 6]) - 2 * missing[:, 1] + rng.normal(0, 0.1, 600)
    model = fit_path(make_factors(values, qualitative=[0], missing=missing), target).build_model()
    assert [rule.conditions[0].term for rule in model.rules[:2]] == [LabelSet(0, (1, 4, 6)), IsMissing(1)]
    assert_allclose([rule.constant for rule in model.rules[:2]], [3, -2], atol=0.1)


@pytest.mark.parametrize("sign", [1, -1])
def test_uses_hint_only_with_its_stated_sign(rng, sign):
    values = rng.random((24, 30))
    strengths = values[:, :1] * values[:, 1:2]
    factors = make_factors(values, hints=[HintPrior((0, 1), sign)], hint_strengths=strengths)
    model = fit_path(factors, 4 * strengths[:, 0] + rng.normal(0, 0.1, 24)).build_model()
    assert (HintAntecedent(0) in model.terms) == (sign > 0)


def test_finds_relevant_factors_in_wide_table(rng):
    values = rng.random((60, 500))
    target = 4 * values[:, 7] - 3 * values[:, 300] + rng.normal(0, 0.1, 60)
    assert {term.factor for term in fit_path(make_factors(values), target).build_model().terms} == {7, 300}


def test_binary_target_stays_within_unit_interval(rng):
    values = rng.normal(size=(300, 3))
    model = fit_path(make_factors(values), (values.sum(axis=1) > 0).astype(float)).build_model()
    predictions = model.predict(Inputs(rng.normal(0, 5, (1000, 3))))
    assert (predictions.min(), predictions.max()) == (0, 1)


@pytest.mark.parametrize("class_count", [2, 3])
def test_probabilities_match_generating_distribution(rng, class_count):
    values = rng.random((3000, 3))
    expected = softmax(4 * values[:, :class_count], axis=1)
    labels = (rng.random((3000, 1)) > expected.cumsum(axis=1)).sum(axis=1)
    model = fit_classifier(make_factors(values), labels, class_count, rng, SearchOptions()).build_model()
    assert np.abs(model.predict(Inputs(values)) - expected).mean() < 0.03


def test_sampled_scan_is_deterministic(rng, monkeypatch):
    monkeypatch.setattr(candidates, "MAX_SCAN_ROWS", 200)
    values = rng.random((600, 3))
    target = expit(9 * values[:, 0] - 6) + rng.normal(0, 0.05, 600)
    first, second = (fit_path(make_factors(values), target).build_model() for _ in range(2))
    assert first == second
    assert isinstance(first.terms[0], Ramp)
    assert first.terms[0].factor == 0


@pytest.mark.parametrize(
    ("values", "target"),
    [
        (np.arange(20.0)[:, None], np.full(20, 7.0)),
        (np.ones((20, 1)), np.arange(20.0)),
        (np.ones((9, 0)), np.ones(9)),
    ],
    ids=["constant target", "constant factor", "no factors"],
)
def test_uninformative_data_give_mean(values, target):
    model = fit_path(make_factors(values), target).build_model()
    assert model.rules == ()
    assert model.base[0] == pytest.approx(target.mean(), abs=0.3)


def test_checkpoint_survives_cancellation(rng):
    values, checkpoints = rng.random((200, 2)), []

    def cancel_fit(fraction):
        if fraction > 0:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        fit_path(
            make_factors(values), values[:, 0], report_progress=cancel_fit, save_checkpoint=checkpoints.append
        )
    assert_allclose(checkpoints[-1]().predict(Inputs(values)), values[:, 0], atol=0.02)
