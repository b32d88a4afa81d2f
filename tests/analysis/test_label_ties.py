import itertools
import re

import numpy as np
import pytest

import fuzzydsl

DECLARATIONS = """
INPUT load [0, 100] TERMS low, high
INPUT alarm ONE OF no, yes
OUTPUT action ONE OF run, stop
"""
RULES = [
    "IF load IS low THEN action IS run",
    "IF load IS high THEN action IS stop",
    "IF alarm IS yes THEN action IS stop",
]


def parse_rules(*rules):
    return fuzzydsl.parse(DECLARATIONS + "\n".join(rules))


def find_ties(system):
    return [diagnostic for diagnostic in fuzzydsl.check(system) if diagnostic.code == "label-tie"]


def test_tie_error_includes_example_and_resolving_condition():
    [tie] = find_ties(parse_rules(*RULES))
    assert (tie.severity, tie.details["example"]) == ("error", {"load": 0, "alarm": "yes"})
    guard = re.search(r"add `(.*?)` to the rule on line 5", tie.help)[1]
    corrected = parse_rules(RULES[0].replace("THEN", f"{guard} THEN"), *RULES[1:])
    assert fuzzydsl.check(corrected) == []
    assert corrected.evaluate(tie.details["example"]) == {"action": "stop"}


def test_evaluation_reports_full_ties_but_not_crossovers(execution_mode):
    rows = {"load": [0, 50, 0, 0], "alarm": ["no", "no", "yes", None]}
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="tie at full strength in row 2;"):
        assert list(parse_rules(*RULES).evaluate(rows)["action"]) == ["run", "run", "run", None]


@pytest.mark.parametrize(("weights", "tie_count"), [((0.9, 1), 0), ((0.7, 0.7), 1)])
def test_only_equal_weights_tie(weights, tie_count):
    system = parse_rules(f"{RULES[0]} WITH {weights[0]}", RULES[1], f"{RULES[2]} WITH {weights[1]}")
    assert len(find_ties(system)) == tie_count


@pytest.mark.parametrize(("formula", "tie_count"), [("100 - load", 0), ("2 * load - 30", 1)])
def test_tie_on_computed_variable_requires_reachable_inputs(formula, tie_count):
    system = parse_rules(
        f"LET margin [0, 100] = {formula} TERMS low, high",
        "IF load IS low THEN action IS run",
        "IF margin IS low THEN action IS stop",
    )
    assert len(find_ties(system)) == tie_count


def test_unconditional_rules_tie():
    assert len(find_ties(parse_rules("ALWAYS action IS run", "ALWAYS action IS stop"))) == 1


@pytest.mark.filterwarnings("ignore::fuzzydsl.FuzzyDSLWarning")
@pytest.mark.parametrize("seed", range(20))
def test_ties_match_enumeration_of_peaks(seed):
    rng, terms = np.random.default_rng(seed), ["low", "medium", "high"]
    rules = [
        (
            {str(name): int(rng.integers(3)) for name in rng.choice(list("abc"), 2, replace=False)},
            rng.integers(2),
        )
        for _ in range(3)
    ]
    lines = [f"INPUT {name} [0, 2] TERMS low, medium, high" for name in "abc"] + ["OUTPUT y ONE OF p, q"]
    for condition, label in rules:
        clauses = " AND ".join(f"{name} IS {terms[index]}" for name, index in condition.items())
        lines.append(f"IF {clauses} THEN y IS {'pq'[label]}")
    peaks = [dict(zip("abc", peak, strict=True)) for peak in itertools.product(range(3), repeat=3)]
    expected = [
        peak for peak in peaks if len({label for rule, label in rules if rule.items() <= peak.items()}) == 2
    ]
    ties = find_ties(fuzzydsl.parse("\n".join(lines)))
    assert bool(ties) == bool(expected)
    assert all(tie.details["example"] in expected for tie in ties if len(tie.details["example"]) == 3)
