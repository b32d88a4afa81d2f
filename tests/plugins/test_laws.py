"""Every built-in operator satisfies the laws of its kind, and the checks reject violations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fuzzydsl
from fuzzydsl import laws
from fuzzydsl.plugins.configuration import configure_plugin
from fuzzydsl.plugins.registry import get_default_registry

REGISTRY = get_default_registry()
#: Parameters for each role, in the order in which a shape declares them.
PARAMETERS_BY_ROLE = {
    "position": [-1, 0.5, 2, 3],
    "width": [1.5, 0.5],
    "slope": [2, 3],
    "exponent": [2],
    "degree": [0.2, 1],
}
DEGENERATE_SHAPES = [
    "triangle 0 0 5",
    "triangle 1 5 5",
    "trapezoid 0 0 2 2",
    "ramp 3 1",
    "s_shape 1 1",
    "points 0 0 1 0 1 1 2 0.5",
    "sigmoid 0 -900",
]


def parametrize_operators(kind):
    return pytest.mark.parametrize("operator", list(REGISTRY[kind].values()), ids=list(REGISTRY[kind]))


def get_typical_parameters(shape):
    value_iterators = {role: iter(values) for role, values in PARAMETERS_BY_ROLE.items()}
    return [
        next(value_iterators[role])
        for role in np.resize(shape.facts.roles, 4 if shape.is_variadic else len(shape.parameters))
    ]


@parametrize_operators("membership")
def test_membership_satisfies_laws(operator):
    laws.check_membership(operator.function, *get_typical_parameters(operator))


@pytest.mark.parametrize("case", DEGENERATE_SHAPES)
def test_degenerate_membership_satisfies_laws(case):
    name, *parameters = case.split()
    laws.check_membership(REGISTRY["membership"][name].function, *map(float, parameters))


@pytest.mark.parametrize("setting", [None, 0.5, 1, 7])
@pytest.mark.parametrize("kind", ["tnorm", "snorm"])
def test_norms_satisfy_laws(kind, setting):
    for operator in REGISTRY[kind].values():
        if setting is None or operator.parameters:
            getattr(laws, f"check_{kind}")(
                operator.function, **{parameter.name: setting for parameter in operator.parameters if setting}
            )


@parametrize_operators("tnorm")
def test_tnorm_has_de_morgan_dual(operator):
    duals = {"minimum": "maximum", "product": "probabilistic_sum", "lukasiewicz": "bounded_sum"}
    a, b = np.random.default_rng(0).random((2, 100))
    settings = {parameter.name: 3.0 for parameter in operator.parameters}
    dual = REGISTRY["snorm"][duals.get(operator.name, f"{operator.name}_sum")].function
    assert_allclose(dual(a, b, **settings), 1 - operator.function(1 - a, 1 - b, **settings), atol=1e-12)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("einstein", 0.4 / 1.1),
        ("hamacher", 0.4 / 0.9),
        ("yager", 1 - 0.29**0.5),
        ("dombi", 1 / (1 + (17 / 16) ** 0.5)),
        ("nilpotent", 0.5),
    ],
)
def test_tnorm_matches_closed_form(name, expected):
    assert REGISTRY["tnorm"][name].function(0.5, 0.8) == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["hedge", "defuzzifier", "criterion", "selection", "crossover", "mutation"])
def test_operators_of_kind_satisfy_laws(kind):
    for operator in REGISTRY[kind].values():
        getattr(laws, f"check_{kind}")(
            operator.function, **({"exponent": 1.5} if operator.name == "power" else {})
        )


@parametrize_operators("optimiser")
def test_optimiser_satisfies_laws(operator):
    laws.check_optimiser(operator.function)


def test_criteria_match_closed_form():
    actual, predicted = np.array([0.0, 2, 4]), np.array([2.0, 3, 2])
    scores = [
        configure_plugin(REGISTRY, "criterion", name)(actual, predicted) for name in ("rmse", "mae", "mape")
    ]
    assert scores == pytest.approx([3**0.5, 5 / 3, 50])


@pytest.mark.parametrize("points", [1, 3])
def test_crossover_switches_parent_at_each_cut(points):
    crossover = configure_plugin(REGISTRY, "crossover", {"name": "multi_point", "points": points})
    children = crossover(np.zeros((50, 9)), np.ones((50, 9)), np.random.default_rng(0))
    assert (np.abs(np.diff(children)).sum(axis=1) == points).all()


def test_mutation_rate_is_uniform_across_rows():
    is_mutated = (
        configure_plugin(REGISTRY, "mutation", "gaussian")(np.zeros((4000, 50)), np.random.default_rng(0))
        != 0
    )
    assert is_mutated.mean() == pytest.approx(0.15, abs=0.003)
    assert is_mutated[-200:].mean() == pytest.approx(0.15, abs=0.015)


def textbook_triangle(x, a, b, c):
    return np.maximum(0, np.minimum((x - a) / (b - a), (c - x) / (c - b)))


@fuzzydsl.operator(support=lambda centre: (centre - 1, centre + 1))
def gaussian_with_wrong_support(x, centre):
    return np.exp(-((x - centre) ** 2))


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (
            lambda: laws.check_membership(textbook_triangle, 0, 0, 5),
            "degree from 0 to 1, but it fails at x = 0",
        ),
        (lambda: laws.check_membership(gaussian_with_wrong_support, 0), "0 outside `support`"),
        (lambda: laws.check_tnorm(lambda a, b: (a + b) / 2), r"norm\(a, 1\) must be a"),
        (lambda: laws.check_tnorm(lambda a, b: min(a, b)), "must take whole arrays"),
        (lambda: laws.check_snorm(np.add), "degree from 0 to 1"),
        (lambda: laws.check_defuzzifier(lambda x, degree: x.mean()), "within the set"),
        (
            lambda: laws.check_criterion(lambda actual, predicted: -np.abs(actual - predicted).sum()),
            "must not score lower",
        ),
        (
            lambda: laws.check_mutation(lambda genes, rng: genes + np.random.default_rng().random()),
            "randomness",
        ),
        (
            lambda: laws.check_selection(lambda scores, count, rng: np.full(count, scores.argmax())),
            "must not favour",
        ),
    ],
)
def test_violation_message_names_law(check, message):
    with pytest.raises(laws.BrokenLaw, match=message):
        check()


@pytest.mark.parametrize("name", ["lukasiewicz", "nilpotent"])
def test_tnorm_of_degree_and_complement_is_exactly_zero(name):
    degrees = np.random.default_rng(0).random(1000) ** 3
    assert not REGISTRY["tnorm"][name].function(degrees, 1 - degrees).any()
