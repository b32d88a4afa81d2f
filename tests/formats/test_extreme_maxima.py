"""`som` and `lom` select by magnitude in MATLAB, and by signed value in the other tools."""

import warnings

import numpy as np
import pytest

import fuzzydsl

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*engines-differ")

FIS = """{heading}[System]
DefuzzMethod='{method}'
[Input1]
Range=[0 1]
MF1='high':'trimf',[0 1 2]
[Output1]
Name='y'
Range=[-10 10]
MF1='plateau':'trapmf',[-10 -8 -2 2]
[Rules]
1, 1 (1) : 1
"""
#: For each plateau: the range, the trapezoid, and the expected value of each defuzzifier.
PLATEAUS = {
    "positive": ("0, 10", "1, 2, 8, 9", [2, 8, 2, 8]),
    "positive_terms": ("-10, 10", "1, 2, 8, 9", [2, 8, 2, 8]),
    "negative": ("-10, 0", "-9, -8, -2, -1", [-8, -2, -2, -8]),
    "mixed": ("-10, 10", "-9, -8, 2, 3", [-8, 2, 0, -8]),
}
EXTREMES = ["smallest", "largest", "smallest_magnitude", "largest_magnitude"]


def build_system(plateau, extreme):
    value_range, corners, _ = PLATEAUS[plateau]
    return fuzzydsl.parse(
        f"USE defuzzifier = {extreme}_of_maxima INPUT x [0, 1] high = ramp(0, 1) "
        f"OUTPUT y [{value_range}] plateau = trapezoid({corners}) IF x IS high THEN y IS plateau"
    )


@pytest.mark.parametrize(
    ("heading", "method", "expected"),
    [
        ("", "som", -2),
        ("", "lom", -8),
        ("% fuzzy-logic-toolkit\n", "som", -8),
        ("# generated with fuzzylite\n", "lom", -2),
    ],
)
def test_import_follows_the_dialect(heading, method, expected, evaluate_rows):
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match=f"`{method}` selects a maximum by magnitude"):
        system = fuzzydsl.parse(FIS.format(heading=heading, method=method), format="fis")
    assert evaluate_rows(system, [1])[0, 0] == pytest.approx(expected)


def test_nonnegative_range_has_no_warning(evaluate_rows):
    text = FIS.format(heading="", method="som").replace("-10 10", "0 10").replace("-10 -8 -2 2", "1 2 8 9")
    with warnings.catch_warnings(action="error"):
        assert evaluate_rows(fuzzydsl.parse(text, format="fis"), [1])[0, 0] == pytest.approx(2)


@pytest.mark.parametrize("format", ["fis", "octave", "fll", "fcl", "iec"])
@pytest.mark.parametrize("plateau", PLATEAUS)
def test_export_is_exact_or_rejected(plateau, format, evaluate_rows, tmp_path):
    for extreme, expected in zip(EXTREMES, PLATEAUS[plateau][2], strict=True):
        system, path = build_system(plateau, extreme), tmp_path / extreme
        if plateau == "mixed" and ("magnitude" in extreme) != (format == "fis"):
            with pytest.raises(fuzzydsl.FuzzyDSLError, match=f"cannot express.*`{extreme}_of_maxima`"):
                system.save(path, format=format)
        else:
            system.save(path, format=format)
            assert evaluate_rows(fuzzydsl.load(path, format=format), [1])[0, 0] == pytest.approx(expected)


def test_negative_range_swaps_the_methods_for_matlab(tmp_path):
    with pytest.warns(fuzzydsl.FuzzyDSLWarning, match="correct only in MATLAB"):
        build_system("negative", "smallest").save(path := tmp_path / "system.fis")
    assert "DefuzzMethod='lom'" in path.read_text()


def test_magnitude_export_matches_fuzzylite(fuzzylite, tmp_path):
    build_system("negative", "smallest_magnitude").save(path := tmp_path / "system.fll")
    assert fuzzylite(path, np.array([[1.0]]))[0, 0] == pytest.approx(-2, abs=0.02)
