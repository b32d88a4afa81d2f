"""Any rule text either parses to a system or raises an error with a source location."""

import os
import random
import re
import warnings

import numpy as np
import pytest

import fuzzydsl

#: Increase FUZZ_ROUNDS or change FUZZ_SEED for a longer fuzzing run.
ROUNDS, SEED = int(os.environ.get("FUZZ_ROUNDS", "120")), int(os.environ.get("FUZZ_SEED", "0"))
SAMPLE = """# A boiler.
SYSTEM boiler "Fuel valve"
ABOUT rows = 12, method = "none"
USE tnorm = hamacher(gamma = 2), chaining = activation
USE defuzzifier = bisector FOR valve
INPUT heat [20, 180] UNIT "C" DEFAULT 50
  cold = trapezoid(20, 20, 40, 90)  # Seldom.
  warm = gaussian(90, 20) HEIGHT 0.9
  hot = points(90, 0, 150, 1)
INPUT fuel ONE OF gas, oil, "wood pellets", 4
LET rise [-5, 5] = change(heat) / 2 + lag(flow, 2) ^ 2 TERMS down, up
OUTPUT valve [0, 100] DEFAULT PREVIOUS 0 TERMS shut, half, open
OUTPUT fan [0, 10]
  slow = bell(2, 1, 3)
  fast = sigmoid(7, 2)
OUTPUT flow [0, 3] AS log
  some = formula(1 + min(heat, 2) * -0.5)
  none = singleton(0)
OUTPUT alarm ONE OF yes, no DEFAULT no
OUTPUT cost [0, 9] CLIPPED
OUTPUT grade ONE OF good, bad
ALWAYS cost = 3, grade IS good POINTS 0.5
IF fuel IS ONE OF gas, 4 THEN cost += curve(heat, 20: 1, 90: -2, 150: 4)
IF rise IS MISSING OR rise IS up THEN cost -= 2, grade IS bad POINTS 4
IF heat IS very cold RELAXED 0.3 AND fuel IS gas THEN valve IS open, flow IS some WITH 0.8
BLOCK safety
RULE relief: IF NOT (heat IS NOT hot OR rise IS up) THEN valve IS somewhat shut AND alarm IS yes
IF valve IS half THEN fan IS slow
IF heat IS warm THEN fan IS fast
ALWAYS flow = sqrt(heat) / 10
EXPECT heat = 100, fuel = gas GIVES valve < 20, flow = 1 +- 0.5, alarm IS no
"""
TOKENS = re.findall(r'"[^"]*"|\d+(?:\.\d+)?|\w+|\s+|.', SAMPLE)
NUMBERS = ["0", "-1", "1", "0.5", "1e308", "-1e308", "1e300", "1e999", "1e-320", "1e-300", "1e17", "100000"]
NAMES = [
    "triangle",
    "ramp",
    "singleton",
    "gaussian",
    "bell",
    "points",
    "tsukamoto",
    "weighted_sum",
    "mean_of_maxima",
    "centroid",
    "drastic",
    "yager",
    "dombi",
    "frank",
    "product",
    "sum",
    "snorm",
    "implication",
    "aggregation",
    "outside",
    "missing",
    "extend",
    "error",
    "growth",
    "lag",
    "log",
    "exp",
    "pi",
    "nan",
    "inf",
    "NOT",
    "LET",
    "OUTPUT",
    "FOR",
    "DEFAULT",
    "CLIPPED",
    "POINTS",
    "curve",
    "İf",
    "é",
    "٣",
    "²",
]
SYMBOLS = [*'()[],;:="#^\\.-\n\0\x0c\u2028\ud800', '""']


def mutate_sample(rng):
    """Return a mutation of `SAMPLE`. Most mutations keep the token's kind, so that many texts still parse."""
    tokens = TOKENS.copy()
    for _ in range(rng.choice([1, 1, 2, 3])):
        number_indices = [i for i, token in enumerate(tokens) if token[:1].isdigit()]
        i, j = (rng.choice([i for i, token in enumerate(tokens) if token.strip()]) for _ in range(2))
        if rng.random() < 0.4:
            tokens[rng.choice(number_indices)] = rng.choice(NUMBERS)
        else:
            fragment = "".join(tokens[j : j + rng.randrange(30)])
            tokens[i] = rng.choice(
                ["", tokens[j], rng.choice(NAMES), rng.choice(SYMBOLS), f"{fragment} {tokens[i]}"]
            )
    return "".join(tokens[: rng.randrange(len(tokens))] if rng.random() < 0.05 else tokens)


def try_load(text):
    try:
        system = fuzzydsl.parse(text)
    except fuzzydsl.FuzzyDSLError as error:
        diagnostics = error.diagnostics
    else:
        assert fuzzydsl.parse(str(system)) == system
        numbers = np.array([30, 100, np.nan, np.inf, -1e300])
        with warnings.catch_warnings(action="ignore", category=fuzzydsl.FuzzyDSLWarning):
            system.evaluate({v.name: v.labels[0] if v.labels else numbers for v in system.inputs})
        return True
    assert all(diagnostic.span and str(diagnostic) for diagnostic in diagnostics)
    return False


def test_mutated_rule_file_loads_or_raises_located_error():
    assert try_load(SAMPLE)
    rng, loaded_count = random.Random(SEED), 0
    for _ in range(ROUNDS):
        text = mutate_sample(rng)
        try:
            loaded_count += try_load(text)
        except Exception as error:
            error.add_note(ascii(text))
            raise
    assert 0 < loaded_count < ROUNDS


@pytest.mark.parametrize(
    ("old", "new", "is_valid"),
    [
        ("[-5, 5]", "[-1e308, 5]", False),
        ("bell(2, 1,", "bell(2, 1e308,", True),
        ("(7, 2)", "(7, 1e-320)", True),
    ],
)
def test_extreme_floats_load_or_raise_located_error(old, new, is_valid):
    assert try_load(SAMPLE.replace(old, new)) == is_valid
