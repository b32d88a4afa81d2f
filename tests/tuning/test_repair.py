"""After repair, the terms of any candidate are valid, ordered, and cover their range."""

import numpy as np
import pytest

import fuzzydsl
from fuzzydsl.learning.optimisation.space import ParameterSpace
from fuzzydsl.model.parameters import iter_parameters, replace_parameters

PARTITIONS = [
    "TERMS a, b, c, d, e",
    "a = trapezoid(0, 0, 2, 5) b = triangle(2, 5, 8) c = trapezoid(5, 8, 10, 10)",
    "a = triangle(0, 0, 5) b = triangle(0, 5, 10) c = triangle(5, 10, 10)",
    "a = ramp(5, 0) b = triangle(0, 5, 10) c = ramp(5, 10)",
    "a = z_shape(1, 5) b = pi_shape(1, 4, 6, 9) c = s_shape(5, 9)",
    "a = points(0, 1, 4, 0) b = points(1, 0, 4, 1, 6, 0.5, 9, 0) c = points(6, 0, 10, 1)",
    "a = gaussian(0, 2) b = bell(5, 2, 2) c = gaussian(10, 2)",
]
X = np.linspace(0, 10, 2001)


def make_repaired_systems(terms, leave_range=True, frozen=""):
    rules = "".join(f"IF x IS {name} THEN y = 1 " for name in "abcde" if f" {name}" in f" {terms}")
    system = fuzzydsl.parse(f"INPUT x [0, 10] {terms} OUTPUT y {rules}")
    free_parameters = [
        p for p in iter_parameters(system.structure) if p.kind == "terms" and p.address[2] != frozen
    ]
    space, rng = ParameterSpace(system.structure, free_parameters, {}, leave_range), np.random.default_rng(0)
    random_points = space.scale_values(space.initial) + rng.normal(
        size=(30, len(space.initial))
    ) * rng.choice([0.05, 0.3, 3], (30, 1))
    points, values = space.repair(random_points)
    assert np.allclose(space.repair(points)[1], values)
    return [
        fuzzydsl.parse(
            str(
                fuzzydsl.System.from_rule_base(
                    replace_parameters(system.base, dict(zip(space.addresses, row, strict=True)))
                )
            )
        )
        for row in values
    ]


@pytest.mark.parametrize(("leave_range", "frozen"), [(True, ""), (False, ""), (True, "b")])
@pytest.mark.parametrize("terms", PARTITIONS)
def test_repaired_terms_are_ordered_and_cover_range(terms, leave_range, frozen):
    wide_grid = np.linspace(-20, 30, 10001)
    for system in make_repaired_systems(terms, leave_range, frozen):
        shapes = [system.structure.get_shape("x", term.name) for term in system.inputs[0].terms]
        assert (np.max([shape(X) for shape in shapes], axis=0) > 0).all()
        assert (np.diff([wide_grid[shape(wide_grid).argmax()] for shape in shapes]) >= 0).all()


def test_triangle_vertices_stay_strictly_ordered():
    for system in make_repaired_systems(PARTITIONS[0]):
        assert (np.diff([term.shape.parameters for term in system.inputs[0].terms], axis=0) > 0).all()


@pytest.mark.parametrize("leave_range", [True, False])
def test_leave_range_controls_positions_outside_range(leave_range):
    corners = np.array(
        [
            [term.shape.parameters for term in s.inputs[0].terms]
            for s in make_repaired_systems(PARTITIONS[0], leave_range)
        ]
    )
    assert (corners.min() < 0 or corners.max() > 10) == leave_range
