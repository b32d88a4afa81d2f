import itertools
import random
from pathlib import Path

import pytest

import fuzzydsl
from fuzzydsl.analysis.checking import box_cover
from fuzzydsl.analysis.checking.regions import contains_point

RULES = "\nOUTPUT y [0, 1] TERMS shut, open  IF x IS a THEN y IS shut  IF x IS b THEN y IS open"
TENT_PLUGIN = """
import numpy as np
from fuzzydsl import hookimpl

def tent(x, centre, width):
    return np.maximum(0.0, 1.0 - np.abs(x - centre) / width)

@hookimpl
def fuzzydsl_memberships():
    return {"tent": tent}
"""


def describe_uncovered_regions(text, registry=None):
    """Return the description of each uncovered region, and assert that its example fires no rule."""
    system = fuzzydsl.parse(text, registry=registry)
    diagnostics = [diagnostic for diagnostic in fuzzydsl.check(system) if "cover" in diagnostic.code]
    for diagnostic in diagnostics:
        with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="no rule fires"):
            system.evaluate(diagnostic.details["example"])
    return [diagnostic.message.partition("where ")[2] for diagnostic in diagnostics]


def make_grid_rules(input_count, term_count, omitted_cells=(), use=""):
    names = [f"t{i}" for i in range(term_count)]
    lines = [f"INPUT x{i} [0, {term_count - 1}] TERMS {', '.join(names)}" for i in range(input_count)]
    for cell in itertools.product(range(term_count), repeat=input_count):
        condition = " AND ".join(f"x{i} IS t{t}" for i, t in enumerate(cell))
        lines += [f"IF {condition} THEN y = {sum(cell)}"] * (cell not in omitted_cells)
    return "\n".join([use, "OUTPUT y", *lines])


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ("[0, 1000] a = ramp(400.001, 0) b = ramp(400.002, 1000)", ["from 400.001 to 400.002"]),
        ("[0, 1e-9] a = ramp(4e-10, 0) b = ramp(4.00001e-10, 1e-9)", ["from 4e-10 to 4.00001e-10"]),
        ("[0, 10] a = ramp(4, 0) b = ramp(4, 10)", ["4"]),
        ("[0, 10] a = ramp(4.000001, 0) b = ramp(4, 10)", []),
        ("[0, 10] a = rectangle(0, 4) b = rectangle(4, 10)", []),
        ("[0, 10] a = rectangle(0, 4) b = rectangle(5, 10)", ["between 4 and 5"]),
        ("[0, 10] a = triangle(0, 2, 6) b = triangle(4, 8, 10)", ["0", "10"]),
        ("[0, 10] a = points(0, 1, 3, 0, 4, 0, 5, 1, 6, 0) b = ramp(5, 10)", ["from 3 to 4"]),
        ("a = triangle(0, 1, 3) b = rectangle(1, 4)", ["0 or less", "above 4"]),
        ("[0, 10] a = gaussian(0, 1) b = gaussian(10, 1)", []),
        ("ONE OF c, a, d, b", ["`c` or `d`"]),
    ],
)
def test_uncovered_intervals_of_one_input(x, expected):
    assert describe_uncovered_regions(f"INPUT x {x}{RULES}") == [
        f"`x` is {description}" for description in expected
    ]


def test_uncovered_interval_is_exact_for_plugin_without_facts(tmp_path):
    Path(tmp_path, "tent.py").write_text(TENT_PLUGIN)
    text = "INPUT x [0, 10] a = tent(1, 3.3) b = tent(9, 4.69999)" + RULES
    assert describe_uncovered_regions(text, fuzzydsl.Registry([tmp_path / "tent.py"])) == [
        "`x` is from 4.3 to 4.30001"
    ]


def test_underflow_is_uncovered_only_without_log_space_fallback():
    narrow_terms = "INPUT x [0, 10] a = gaussian(0, 0.1) b = gaussian(10, 0.1)"
    assert len(describe_uncovered_regions(narrow_terms + RULES)) == 1
    assert (
        describe_uncovered_regions(narrow_terms + " OUTPUT y  IF x IS a THEN y = 1  IF x IS b THEN y = 2")
        == []
    )


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("IF x IS NOT b THEN y = 1", ["`x` is 0"]),
        ("IF NOT (x IS a OR x IS b) THEN y = 1  IF x IS c THEN y = 1", ["`x` is -1", "`x` is 0"]),
        ("IF x IS a RELAXED 0.1 THEN y = 1", []),
        ("IF x IS a RELAXED 0 THEN y = 1", ["`x` is from 0 to 1"]),
        ("IF x IS very a THEN y = 1  ALWAYS y = 2 WITH 0", ["`x` is from 0 to 1"]),
        ("USE defuzzifier = weighted_sum  IF x IS a OR x IS c THEN y = 1", ["`x` is 0"]),
    ],
)
def test_coverage_of_negated_relaxed_and_weighted_rules(rules, expected):
    assert describe_uncovered_regions(f"INPUT x [-1, 1] TERMS a, b, c  OUTPUT y  {rules}") == expected


def test_missing_rule_in_ten_input_grid_leaves_one_uncovered_point():
    cell = (0, 1, 1, 0, 1, 0, 0, 0, 1, 1)
    assert describe_uncovered_regions(make_grid_rules(10, 2, omitted_cells=[cell])) == [
        " and ".join(f"`x{i}` is {t}" for i, t in enumerate(cell))
    ]


def test_zero_divisors_leave_crossover_point_uncovered():
    assert describe_uncovered_regions(make_grid_rules(2, 2, use="USE tnorm = lukasiewicz")) == [
        "`x0` is 0.5 and `x1` is 0.5"
    ]


def test_bisection_proves_coverage_under_zero_divisors():
    # The first rule fails only where both are above 0.5, and there the second one holds.
    text = """USE tnorm = lukasiewicz  OUTPUT y
    INPUT u [0, 1] a = ramp(2, 0) b = ramp(0, 0.8)  INPUT v [0, 1] a = ramp(1.2, 0) b = ramp(0, 0.8)
    IF u IS a AND v IS a THEN y = 1  IF u IS b AND v IS b THEN y = 2"""
    assert describe_uncovered_regions(text) == []


def test_implication_with_zero_divisors_can_give_empty_set():
    text = """USE implication = lukasiewicz  INPUT x [0, 10] TERMS a, b
    OUTPUT y [0, 1] t = triangle(0, 0.5, 1) HEIGHT 0.25  IF x IS a OR x IS b THEN y IS t"""
    assert describe_uncovered_regions(text) == ["`x` is from 2.5 to 7.5"]


def test_conjunction_of_many_disjunctions_is_not_expanded():
    inputs = "".join(f"INPUT x{i} [0, 1] TERMS a, b " for i in range(40))
    condition = " AND ".join(f"(x{i} IS a OR x{i + 1} IS a)" for i in range(0, 40, 2))
    complement_rules = [f"IF x{i} IS b AND x{i + 1} IS b THEN y = 2 " for i in range(0, 40, 2)]
    text = f"{inputs} OUTPUT y IF {condition} THEN y = 1 "
    assert describe_uncovered_regions(text + "".join(complement_rules)) == []
    assert "`x38` is 1 and `x39` is 1" in describe_uncovered_regions(text + "".join(complement_rules[:-1]))[0]


@pytest.mark.parametrize(
    ("stage", "expected"),
    [
        ("LET x = u / v a = ramp(2.5, 0) b = ramp(2.500005, 9)", ["`x` is from 2.5 to 2.500005"]),
        ("LET x = u / v a = triangle(0, 1, 6) b = triangle(1, 6, 11)", []),
        (
            "LET x [0, 10] a = ramp(4, 0) b = ramp(6, 10) IF u IS a THEN x = 0 IF u IS b THEN x = 10",
            ["`x` is from 4 to 6"],
        ),
        ("LET x [0, 10] a = ramp(4, 0) b = ramp(6, 10) IF u IS a THEN x = 0 IF u IS b THEN x = 3", []),
        ("LET x [0, 1] TERMS a, b USE chaining = activation IF u IS a THEN x IS a", ["`u` is 10"]),
        ("LET x [0, 1] TERMS a, b USE chaining = value IF u IS a THEN x IS a", ["`u` is 10"]),
    ],
)
def test_uncovered_regions_of_computed_variables(stage, expected):
    assert (
        describe_uncovered_regions(f"INPUT u [1, 10] TERMS a, b  INPUT v [1, 10] {stage}{RULES}") == expected
    )


def test_counterexample_includes_lagged_variable():
    text = "INPUT u [0, 10] LET x = lag(u, 1) a = ramp(4, 0) b = ramp(6, 10)" + RULES
    assert fuzzydsl.check(fuzzydsl.parse(text))[0].details["example"] == {"u": 5, "x": 5}


def test_outputs_with_identical_rules_share_one_diagnostic():
    system = fuzzydsl.parse("INPUT x [0, 1] TERMS a, b OUTPUT p OUTPUT q IF x IS a THEN p = 1, q = 2")
    assert [diagnostic.message for diagnostic in fuzzydsl.check(system)] == [
        "no rule fires for `p` and `q` where `x` is 1"
    ]


def test_exceeded_search_budget_is_reported(monkeypatch):
    monkeypatch.setattr(box_cover, "MAX_CELL_VISITS", 30)
    assert str(*fuzzydsl.check(fuzzydsl.parse(make_grid_rules(3, 3)))).splitlines()[0] == (
        "warning[coverage-unfinished]: "
        "the coverage search for `y` exceeded its work budget without finding an uncovered region"
    )


def test_excessive_chaining_depth_raises_error():
    stages = "".join(f"LET x{i + 1} [0, 1] TERMS a, b IF x{i} IS a THEN x{i + 1} IS a " for i in range(400))
    system = fuzzydsl.parse(
        f"USE chaining = activation INPUT x0 [0, 1] TERMS a, b {stages} OUTPUT y IF x400 IS a THEN y = 1"
    )
    with pytest.raises(fuzzydsl.FuzzyDSLError, match="too many stages"):
        fuzzydsl.check(system)


@pytest.mark.parametrize("seed", range(40))
def test_box_search_matches_exhaustive_enumeration(monkeypatch, seed):
    monkeypatch.setattr(box_cover, "MAX_BRANCH_COUNT", 2 if seed % 2 else 9)
    rng, names, size = random.Random(seed), "abc", 9
    boxes = [
        {
            name: tuple(sorted(rng.sample(range(size + 1), rng.choice([2, 2, 4]))))
            for name in rng.sample(names, rng.randint(2, 3))
        }
        for _ in range(rng.randint(10, 60))
    ]

    def enumerate_covered_cells(box_list):
        all_cells = itertools.product(range(size), repeat=3)
        return {
            cell
            for cell in all_cells
            if any(
                all(contains_point(region, cell[names.index(n)]) for n, region in box.items())
                for box in box_list
            )
        }

    uncovered_boxes = list(box_cover.UncoveredBoxSearch(boxes, dict.fromkeys(names, (0, size)), {"c"}))
    assert enumerate_covered_cells(uncovered_boxes) == enumerate_covered_cells(
        [{}]
    ) - enumerate_covered_cells(boxes)
