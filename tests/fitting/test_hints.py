import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fuzzydsl
from fuzzydsl import FuzzyDSLError

LAGGED_HINTS = """
LET boom = lag(growth(gdp), 1)
OUTPUT unemp AS change
IF boom IS high THEN unemp IS low
"""


@pytest.fixture
def economy():
    growth = np.random.default_rng(0).uniform(-0.02, 0.04, 40)
    return pd.DataFrame(
        {"gdp": 100 * np.cumprod(1 + growth), "unemp": 20 - 10 * np.cumsum(np.r_[0, growth[:-1]])}
    )


def list_outcomes(result, target="y"):
    return [hint_result.verdict.outcome for hint_result in result.targets[target].hints]


def test_undeclared_terms_are_placed_at_quantiles(spy):
    x = np.arange(101.0) ** 2
    spy.fit({"Size": x, "y": np.arange(101.0)}, rules="IF size IS very high THEN Y IS high")
    [hint] = spy.problems[0].hints
    assert_allclose(hint.strength, np.clip((x - 50**2) / (95**2 - 50**2), 0, 1) ** 2, atol=0.01)
    assert hint.expected == pytest.approx(
        np.average(np.arange(101), weights=np.clip(np.arange(101) - 50, 0, 45))
    )


def test_declared_ranges_terms_and_units_are_preserved(spy, plane):
    hints = """
    INPUT a [-1, 2] UNIT "bar" DEFAULT 0.25 big = ramp(0, 2)
    INPUT b TERMS off, on
    OUTPUT y [-5, 5] top = singleton(2.5)
    IF a IS big AND b IS off THEN y IS top WITH 0.5
    """
    a, b, _ = spy.fit(plane, rules=hints).system.inputs
    [hint] = spy.problems[0].hints
    assert (a.range, a.unit, a.default) == ((-1, 2), "bar", 0.25)
    assert_allclose(hint.strength, plane.a / 2 * (b.range[1] - plane.b) / np.ptp(b.range))
    assert (hint.expected, hint.factors, hint.rule.weight) == (2.5, (0, 1), 0.5)


def test_numbers_declared_as_labels_are_categorical(spy, plane):
    spy.fit(plane.assign(c=[4, 6, 8] * 20), rules="INPUT c ONE OF 8, 6, 4, 12\nIF c IS 8 THEN y = 2 * a")
    problem = spy.problems[0]
    assert problem.factors[2].labels == ("8", "6", "4")
    assert problem.hints[0].expected == pytest.approx(2 * plane.a[2::3].mean())


def test_lagged_factor_and_change_transform_round_trip(spy, economy):
    result = spy.fit(economy, "unemp", LAGGED_HINTS, ignore=["gdp"], folds=4)
    problem, target_result = spy.problems[0], result.targets["unemp"]
    assert problem.is_ordered
    assert_allclose(problem.values[:, 0], economy.gdp.pct_change().shift()[2:])
    assert_allclose(problem.y, economy.unemp.diff()[2:])
    assert (list(target_result.factors), result.factors, list_outcomes(result, "unemp")) == (
        ["boom"],
        ["gdp"],
        ["supported"],
    )
    assert target_result.validation.error < 1e-4
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="earlier value"):
        assert_allclose(
            fuzzydsl.parse(str(result.system)).evaluate(economy).unemp[2:], economy.unemp[2:], 1e-5
        )


def test_target_formula_is_factor_only_when_lagged(spy, economy):
    spy.fit(economy, "unemp", "LET rise = change(unemp)\nLET last = lag(rise, 1)")
    assert [factor.name for factor in spy.problems[0].factors] == ["gdp", "last"]


def test_formula_name_may_differ_from_column_only_by_case(spy, economy):
    assert set(spy.fit(economy, "unemp", "LET GDP = log(gdp)").targets["unemp"].factors) == {"gdp", "GDP"}


def test_log_transform_is_inverted_in_predictions(spy, plane):
    table = plane.assign(y=np.exp(3 * plane.a))
    assert_allclose(spy.fit(table, rules="OUTPUT y AS log").system.evaluate(table).y, table.y, 1e-4)


def test_hints_are_supported_contradicted_or_undecided(spy, plane):
    hints = """
    IF a IS high THEN y IS high
    IF b IS low THEN y IS low
    IF c IS high THEN y IS high
    IF flat IS high THEN y IS high
    IF a IS medium THEN y IS medium
    IF a IS high OR NOT (b IS high) THEN y IS NOT low
    """
    result = spy.fit(plane.assign(flat=1), rules=hints)
    assert list_outcomes(result) == [
        "supported",
        "contradicted",
        "undecided",
        "undecided",
        "supported",
        "supported",
    ]
    assert result.targets["y"].hints[3].verdict.reason == "it needs `flat`, which was left out"


def test_hints_on_noise_are_mostly_undecided(spy):
    table = pd.DataFrame(np.random.default_rng(1).random((20, 101))).add_prefix("x")
    hints = "".join(f"IF x{i} IS high THEN x0 IS high\n" for i in range(1, 101))
    assert list_outcomes(spy.fit(table, "x0", hints), "x0").count("undecided") >= 88  # 95 are expected.


def test_hints_on_categorical_target_use_label_scores(spy, plane):
    table = plane.assign(y=np.array(["cold", "mild", "warm"])[(plane.a * 3).astype(int)])
    result = spy.fit(table, rules="IF a IS high THEN y IS warm\nIF a IS high THEN y IS cold")
    assert [problem.hints[0].expected for problem in spy.problems] == [0, 0, 1]
    assert list_outcomes(result) == ["supported", "contradicted"]


def test_hint_about_other_column_is_reported_unused(spy, plane):
    result = spy.fit(plane, rules="IF a IS high THEN c IS high")
    assert [diagnostic.code for diagnostic in result.notices] == ["unused-hint"]


@pytest.mark.parametrize(
    ("hints", "message"),
    [
        ("IF aa IS high THEN y IS high", r"no column `aa`(.|\n)*<hints>:1:4(.|\n)*did you mean `a`"),
        ("IF a IS hihg THEN y IS high", "did you mean `high`"),
        ("IF a IS high THEN y IS", "<hints>:1:"),
        ("LET r = y / a\nIF r IS high THEN y IS high", "depends on itself"),
        ("LET y = a * 2", "`y` is the target"),
        ("OUTPUT y AS log", "must be above 0"),
        ("INPUT a [0, 1]\nINPUT a [0, 2]", "already a variable `a`"),
        ("INPUT a ONE OF x, z", "not among the labels"),
    ],
)
def test_invalid_hints_raise_specific_error(spy, plane, hints, message):
    with pytest.raises(FuzzyDSLError, match=message):
        spy.fit(plane, rules=hints)


@pytest.mark.parametrize("method", ["gmdh", "self_organising"])
def test_hint_is_controlled_only_for_factors_of_model(method):
    rng = np.random.default_rng(0)
    a = rng.uniform(size=60)
    table = {"a": a, "twin": a + rng.normal(0, 0.01, 60), "y": a + rng.normal(0, 0.2, 60)}
    hints = "INPUT a [0, 1] TERMS low, high\nINPUT twin [0, 1] TERMS low, high\n"
    hints += "IF a IS high THEN y IS high\nIF twin IS high THEN y IS high"
    config = {"method": {"name": method, "max_factors": 1}, "fit": {"folds": 0}}
    result = fuzzydsl.fit(table, "y", config, rules=hints).targets["y"]
    verdicts = dict(zip(("a", "twin"), (hint.verdict for hint in result.hints), strict=True))
    [model_factor] = result.factors
    assert verdicts.pop(model_factor) == ("supported", "the target is higher where it fires")
    assert [*verdicts.values()] == [
        ("undecided", "the target is higher there, but other factors could explain it")
    ]


@pytest.mark.parametrize(("operator", "expected"), [("+=", "supported"), ("-=", "contradicted")])
def test_additive_hint_is_relative_to_the_mean(operator, expected):
    a = np.linspace(0, 1, 50)
    hint = f"IF a IS high THEN y {operator} 3"
    result = fuzzydsl.fit({"a": a, "y": 100 + a}, "y", {"fit": {"folds": 0}}, rules=hint)
    assert result.targets["y"].hints[0].verdict.outcome == expected


@pytest.mark.parametrize("hint", ["IF a IS MISSING THEN y IS on", "IF a IS high THEN y IS on POINTS -2"])
def test_unsupported_hint_is_a_located_error(hint):
    with pytest.raises(fuzzydsl.FuzzyDSLError) as error:
        fuzzydsl.fit({"a": np.linspace(0, 1, 50), "y": ["off"] * 25 + ["on"] * 25}, "y", rules=hint)
    [diagnostic] = error.value.diagnostics
    assert (diagnostic.code, diagnostic.span.line) == ("bad-hint", 1)
