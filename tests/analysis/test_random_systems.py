"""Compare `check` and `explain` with the engine on seeded random systems."""

import itertools
import random
import warnings

import numpy as np
import pytest

import fuzzydsl

TNORMS = ["minimum"] * 3 + ["product"] * 3 + ["lukasiewicz", "nilpotent", "einstein", "drastic", "yager"]
SNORMS = ["maximum"] * 3 + ["probabilistic_sum", "bounded_sum"]
HEDGES = [""] * 6 + ["NOT ", "very ", "somewhat ", "NOT very ", "very NOT "]
TERMS = ["a", "b", "c"]
SEEDS = range(120)


def make_random_shape(rng, centre):
    a, b, c, d = (centre + step for step in (-rng.randint(2, 6), -1, rng.randint(0, 1), rng.randint(2, 6)))
    return rng.choice(
        [
            f"triangle({a}, {centre}, {d})",
            f"triangle({a}, {centre}, {d})",
            f"trapezoid({a}, {b}, {c}, {d})",
            f"rectangle({a}, {d})",
            f"pi_shape({a}, {b}, {c}, {d})",
            f"gaussian({centre}, {rng.choice([0.1, 2])})",
            f"ramp({rng.choice([a, d])}, {centre})",
        ]
    )


def make_random_terms(rng):
    if rng.random() < 0.4:
        return " TERMS a, b, c"
    return "".join(
        f"\n  {term} = {make_random_shape(rng, centre)}"
        for term, centre in zip(TERMS, (1, 5, 9), strict=True)
    )


def make_random_condition(rng, names, depth=0):
    random_value = rng.random()
    if depth == 2 or random_value < 0.3 + 0.45 * depth:
        return f"{rng.choice(names)} IS {rng.choice(HEDGES)}{rng.choice(TERMS)}"
    operands = [f"({make_random_condition(rng, names, depth + 1)})" for _ in range(rng.randint(2, 3))]
    joined = rng.choice([" AND ", " AND ", " OR "]).join(operands)
    return f"NOT ({joined})" if rng.random() < 0.15 else joined


def make_random_rules(rng, names, make_conclusion):
    for _ in range(rng.randint(2, 8)):
        weight = rng.choice([""] * 6 + [" WITH 0.5", " WITH 0"])
        relaxed = f"{rng.choice(names)} IS a RELAXED {rng.choice([0, 0.3])} AND " * (rng.random() < 0.1)
        yield f"IF {relaxed}({make_random_condition(rng, names)}) THEN {make_conclusion()}{weight}"


def make_random_system(seed):
    rng = random.Random(seed)
    names = ["x", "y"]
    lines = [f"USE tnorm = {rng.choice(TNORMS)}, snorm = {rng.choice(SNORMS)}"]
    lines += [f"INPUT {name} [0, 10]{make_random_terms(rng)}" for name in names]
    lines += ["USE outside = extend"] * (rng.random() < 0.15)
    if rng.random() < 0.3:
        lines, names = [*lines, "INPUT kind ONE OF a, b, c"], [*names, "kind"]
    if rng.random() < 0.2:
        formula = rng.choice(["(x + y) / 2", "abs(x - y)", "x * y / 10", "sqrt(10 * x)"])
        lines, names = [*lines, f"LET mix [0, 10] = {formula}{make_random_terms(rng)}"], [*names, "mix"]
    if rng.random() < 0.2:
        chaining = rng.choice(["value", "activation"])
        lines += ["LET stage [0, 10] TERMS a, b, c", f"USE chaining = {chaining}"]
        lines += make_random_rules(rng, names, lambda: f"stage IS {rng.choice(TERMS)}")
        names = [*names, "stage"]
    if rng.random() < 0.5:
        lines += [
            "OUTPUT out [0, 10] TERMS a, b, c",
            *make_random_rules(rng, names, lambda: f"out IS {rng.choice(TERMS)}"),
        ]
    else:
        lines += ["OUTPUT out", f"USE defuzzifier = weighted_{rng.choice(['sum', 'average'])} FOR out"]
        lines += make_random_rules(rng, names, lambda: f"out = {rng.randint(1, 9)}{rng.choice(['', ' + x'])}")
    return fuzzydsl.parse("\n".join(lines))


def evaluate_with_warnings(system, data):
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        return system.evaluate(data)["out"], " ".join(str(warning.message) for warning in caught_warnings)


def make_dense_rows():
    """Return a grid that includes every breakpoint of every term, followed by random rows."""
    steps = np.linspace(0, 10, 41)
    x, y, kind = zip(*itertools.product(steps, steps, TERMS), strict=True)
    rng = np.random.default_rng(0)
    return {
        "x": np.concatenate([x, rng.uniform(0, 10, 5000)]),
        "y": np.concatenate([y, rng.uniform(0, 10, 5000)]),
        "kind": np.concatenate([kind, rng.choice(TERMS, 5000)]),
    }


DENSE_ROWS = make_dense_rows()


@pytest.mark.parametrize("seed", SEEDS)
def test_coverage_diagnostics_match_evaluation(seed):
    system = make_random_system(seed)
    diagnostics = fuzzydsl.check(system)
    uncovered_diagnostics = [diagnostic for diagnostic in diagnostics if diagnostic.code == "uncovered"]
    for uncovered in uncovered_diagnostics:
        assert (
            f"no rule fires for `{uncovered.details['outputs'][0]}`"
            in evaluate_with_warnings(system, uncovered.details["example"])[1]
        )
    if not uncovered_diagnostics:
        assert not np.isnan(evaluate_with_warnings(system, DENSE_ROWS)[0]).any()


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_removing_redundant_rules_preserves_outputs(seed):
    system = make_random_system(seed)
    redundant_spans = {
        system.rules[diagnostic.details["rule"]].span
        for diagnostic in fuzzydsl.check(system)
        if diagnostic.code == "never-fires"
        or (diagnostic.code, diagnostic.severity) == ("subsumed-rule", "warning")
    }
    # A rule also propagates missing values from its inputs, so only rows with an output are compared.
    remaining_statements = tuple(
        statement for statement in system.base.statements if statement.span not in redundant_spans
    )
    before, after = (
        evaluate_with_warnings(variant, DENSE_ROWS)[0]
        for variant in (
            system,
            fuzzydsl.System.from_rule_base(system.base.copy_with(statements=remaining_statements)),
        )
    )
    is_equal = np.isclose(before, after, atol=1e-6) | np.isnan(before)
    assert is_equal.mean() > 0.999


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_explanations_match_evaluation(seed):
    system = make_random_system(seed)
    for row in range(0, 10_000, 1999):
        data = {name: column[row] for name, column in DENSE_ROWS.items()}
        inference, expected = system.explain(data)["out"], evaluate_with_warnings(system, data)[0]
        assert inference.value == (None if np.isnan(expected) else pytest.approx(expected, abs=1e-9))
        assert sum(rule.share for rule in inference.rules) == pytest.approx(
            float(inference.value is not None)
        )
