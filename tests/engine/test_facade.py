"""Queries and execution modes."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fuzzydsl
from fuzzydsl import engine
from fuzzydsl.engine import ExecutionMode, compile_queries
from fuzzydsl.engine.execution import MAX_INTERPRETED_WORK, ExecutionPolicy

SUGENO = """
INPUT x [0, 10]
  low = ramp(10, 0)
  high = ramp(0, 10)
OUTPUT y
  doubled = formula(2 * x)
IF x IS low THEN y = 1
IF x IS high THEN y IS doubled WITH 0.5
"""
LAGGED = "INPUT x LET before = lag(x, 3) DEFAULT 0 OUTPUT y ALWAYS y = x - before"


@pytest.mark.parametrize("mode", ExecutionMode)
def test_queries_match_closed_forms(mode):
    rule_base = fuzzydsl.parse(SUGENO).structure
    consequent = rule_base.consequents["y"][1]
    x = np.array([2.0, 8.0, 12.0])
    high = np.minimum(x, 10) / 10
    cases = [
        (engine.VariableValue("x"), x),
        (engine.VariablePosition("x"), [2, 8, 10]),
        (engine.VariableValue("y"), (1 - high + high * x) / (1 - high / 2)),
        (engine.TermDegree("x", "low"), 1 - high),
        (engine.TermValue("y", "doubled"), 2 * x),
        (engine.RuleStrength(1), high / 2),
        (engine.RuleLogStrength(consequent), np.log(high / 2)),
        (engine.RuleProposal(consequent), 2 * x),
        (engine.MaxRuleStrength("y"), [0.8, 0.4, 0.5]),
        (engine.RowFlag("x", "outside"), [0, 0, 1]),
        (engine.RowFlag("x", "tied"), [0, 0, 0]),
    ]
    queries, expected = zip(*cases, strict=True)
    evaluator = compile_queries(rule_base, queries, mode)
    assert_allclose([*evaluator.evaluate_columns({"x": x}).values()], expected)
    last_row, flags = evaluator.evaluate_last_row([x], len(x))
    assert_allclose(last_row, np.array(expected)[:, -1])
    assert flags == [("x", "outside")]


def test_missing_marker_is_nan_for_missing_input():
    evaluator = compile_queries(fuzzydsl.parse(SUGENO).structure, {"marker": engine.MissingMarker("y")})
    assert_array_equal(np.isnan(evaluator.evaluate_columns({"x": np.array([1, np.nan])})["marker"]), [0, 1])


def test_mode_argument_overrides_environment_and_survives_pickling(monkeypatch):
    monkeypatch.delenv("FUZZYDSL_EXECUTION_MODE")
    assert fuzzydsl.parse(LAGGED).evaluator.mode is ExecutionMode.ADAPTIVE
    monkeypatch.setenv("FUZZYDSL_EXECUTION_MODE", "compiled")
    assert fuzzydsl.parse(LAGGED).evaluator.mode is ExecutionMode.COMPILED
    restored = pickle.loads(pickle.dumps(fuzzydsl.parse(LAGGED, mode="interpreted")))
    assert restored.evaluator.mode is ExecutionMode.INTERPRETED


def test_unknown_mode_is_rejected(run_cli, examples_directory, monkeypatch):
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="`mode` is `fast`"):
        fuzzydsl.parse(LAGGED, mode="fast")
    monkeypatch.setenv("FUZZYDSL_EXECUTION_MODE", "fast")
    code, _, error_output = run_cli("eval", examples_directory / "tipper.fuzzy", "service=3", "food=8")
    assert code == 1
    assert "`FUZZYDSL_EXECUTION_MODE` is `fast`" in error_output


@pytest.mark.parametrize(
    ("mode", "work", "predicted_seconds", "is_compiled", "expected"),
    [
        ("interpreted", math.inf, math.inf, True, False),
        ("compiled", 0, 0, False, True),
        ("adaptive", math.inf, 0.9, False, False),
        ("adaptive", 0, 1.1, False, True),
        ("adaptive", 0, 0, True, True),
        ("reproducible", MAX_INTERPRETED_WORK, math.inf, True, False),
        ("reproducible", MAX_INTERPRETED_WORK + 1, 0, False, True),
    ],
)
def test_policy_reads_only_the_inputs_of_its_mode(mode, work, predicted_seconds, is_compiled, expected):
    policy = ExecutionPolicy(jit_threshold_seconds=1)
    assert (
        policy.should_compile(ExecutionMode(mode), work, predicted_seconds, is_compiled=is_compiled)
        is expected
    )


class CompileAfterFirstChunk(ExecutionPolicy):
    def should_compile(self, *_, **__):
        return self.interpreted_seconds > 0


def test_lags_carry_over_from_interpreted_to_compiled_rows():
    policy = CompileAfterFirstChunk()
    session = engine.EvaluationSession(fuzzydsl.parse(LAGGED, mode="adaptive").evaluator, policy=policy)
    assert_array_equal(session([np.arange(500)], 500).values["y"], [0, 1, 2, *[3] * 497])
    assert policy.interpreted_seconds > 0
