"""The defuzzifiers that select a maximum by its distance from 0."""

import pytest

import fuzzydsl


@pytest.mark.parametrize(
    ("shapes", "smallest", "largest"),
    [
        (["trapezoid(-10, -8, -2, 2)"], -2, -8),
        (["trapezoid(1, 2, 5, 6)"], 2, 5),
        (["trapezoid(-4, -3, 7, 9)"], 0, 7),
        (["trapezoid(-9, -7, 3, 4)"], 0, -7),
        (["trapezoid(-4, -3, 3, 4)"], 0, -3),
        (["trapezoid(-9, -8, -4, -3)", "trapezoid(1, 2, 5, 6)"], 2, -8),
        (["trapezoid(-4, -3, -1, 0)", "trapezoid(1, 2, 5, 6)"], -1, 5),
        (["triangle(-4, -3, -2)", "triangle(2, 3, 4)"], -3, -3),
        (["rectangle(-6, -1)", "rectangle(2, 7)"], -1, 7),
        (["gaussian(-4, 1)", "gaussian(3, 1)"], 3, -4),
        (["singleton(-1)", "singleton(2)"], -1, 2),
    ],
)
def test_maximum_is_selected_by_magnitude(shapes, smallest, largest):
    terms = " ".join(f"t{index} = {shape}" for index, shape in enumerate(shapes))
    rules = " ".join(f"IF x IS high THEN y IS t{index}" for index in range(len(shapes)))
    for extreme, expected in [("smallest", smallest), ("largest", largest)]:
        system = fuzzydsl.parse(
            f"USE defuzzifier = {extreme}_magnitude_of_maxima INPUT x [0, 1] high = ramp(0, 1) "
            f"OUTPUT y [-10, 10] {terms} {rules}"
        )
        assert system.evaluate({"x": 1})["y"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("extreme", "expected"), [("smallest", [-1, 0]), ("largest", [-7, -8.5])])
def test_clipped_plateau_in_compiled_code(extreme, expected):
    system = fuzzydsl.parse(
        f"USE defuzzifier = {extreme}_magnitude_of_maxima INPUT x [0, 1] high = ramp(0, 1) "
        "OUTPUT y [-10, 10] low = triangle(-10, -4, 2) IF x IS high THEN y IS low"
    )
    evaluate = system.as_function()
    assert [evaluate(0.5), evaluate(0.25)] == pytest.approx(expected)
