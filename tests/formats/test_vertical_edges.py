"""A FIS export changes a vertical edge only for Octave, and reports the change."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fuzzydsl

TEXT = """USE outside = extend
INPUT x [{low}, 10] low = triangle(0, 0, 10) high = triangle(0, 10, 10)
OUTPUT y IF x IS low THEN y = 1 IF x IS high THEN y = 5 ALWAYS y = 2"""
ROWS = np.array([[0.0], [3.0], [10.0]])


@pytest.mark.parametrize("low", [0, -5])
def test_matlab_export_keeps_vertical_edges(low, tmp_path):
    fuzzydsl.parse(TEXT.format(low=low)).save(path := tmp_path / "system.fis")
    assert "'trimf',[0 0 10]" in path.read_text()
    assert "'trimf',[0 10 10]" in path.read_text()


def test_octave_export_moves_a_boundary_edge_outside_the_range(octave, evaluate_rows, tmp_path):
    system = fuzzydsl.parse(TEXT.format(low=0))
    system.save(path := tmp_path / "system.fis", format="octave")
    assert "'trimf',[-10 0 10]" in path.read_text()
    assert_allclose(octave(path, ROWS), evaluate_rows(system, ROWS))


def test_octave_export_explains_an_interior_edge(octave, evaluate_rows, tmp_path):
    system = fuzzydsl.parse(TEXT.format(low=-5))
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="vertical edge.*`low` at 0.*-1e-300"):
        system.save(path := tmp_path / "system.fis", format="octave")
    rows = np.vstack([ROWS, [[-1e-9]]])
    assert_allclose(octave(path, rows), evaluate_rows(system, rows))
