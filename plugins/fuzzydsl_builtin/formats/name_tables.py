"""Tables from each tool's names to fuzzydsl's shapes and operators. Of synonyms, the first is exported."""

from typing import NamedTuple


class ShapeMapping(NamedTuple):
    """A fuzzydsl `shape`, whose parameter i is the other tool's parameter `order[i]`.

    `order` is None for a variadic shape.
    """

    shape: str
    order: tuple[int, ...] | None


def _make_identity_mapping(shape: str, parameter_count: int) -> ShapeMapping:
    return ShapeMapping(shape, tuple(range(parameter_count)))


FUZZYLITE_SHAPES = {
    "Triangle": _make_identity_mapping("triangle", 3),
    "Trapezoid": _make_identity_mapping("trapezoid", 4),
    "Rectangle": _make_identity_mapping("rectangle", 2),
    "Ramp": _make_identity_mapping("ramp", 2),
    "Discrete": ShapeMapping("points", None),
    "Gaussian": _make_identity_mapping("gaussian", 2),
    "GaussianProduct": _make_identity_mapping("gaussian2", 4),
    "Bell": _make_identity_mapping("bell", 3),
    "Sigmoid": _make_identity_mapping("sigmoid", 2),
    "SigmoidDifference": ShapeMapping("sigmoid_difference", (0, 1, 3, 2)),
    "SigmoidProduct": ShapeMapping("sigmoid_product", (0, 1, 3, 2)),
    "SShape": _make_identity_mapping("s_shape", 2),
    "ZShape": _make_identity_mapping("z_shape", 2),
    "PiShape": _make_identity_mapping("pi_shape", 4),
    "Cosine": _make_identity_mapping("cosine", 2),
    "Spike": _make_identity_mapping("spike", 2),
    "Concave": _make_identity_mapping("concave", 2),
    "Arc": _make_identity_mapping("arc", 2),
    "SemiEllipse": _make_identity_mapping("semi_ellipse", 2),
    "Binary": _make_identity_mapping("step", 2),
    "Constant": _make_identity_mapping("singleton", 1),
}
MATLAB_SHAPES = {
    "trimf": _make_identity_mapping("triangle", 3),
    "trapmf": _make_identity_mapping("trapezoid", 4),
    "gaussmf": ShapeMapping("gaussian", (1, 0)),
    "gauss2mf": ShapeMapping("gaussian2", (1, 0, 3, 2)),
    "gbellmf": ShapeMapping("bell", (2, 0, 1)),
    "sigmf": ShapeMapping("sigmoid", (1, 0)),
    "dsigmf": ShapeMapping("sigmoid_difference", (1, 0, 3, 2)),
    "psigmf": ShapeMapping("sigmoid_product", (1, 0, 3, 2)),
    "smf": _make_identity_mapping("s_shape", 2),
    "zmf": _make_identity_mapping("z_shape", 2),
    "pimf": _make_identity_mapping("pi_shape", 4),
    "constant": _make_identity_mapping("singleton", 1),
}
OCTAVE_SHAPES = MATLAB_SHAPES | {"dsigmf": ShapeMapping("sigmoid_excess", (1, 0, 3, 2))}
#: Read but never written: those of recent MATLAB, and fuzzylite's own.
OTHER_FIS_SHAPES = {
    "linsmf": _make_identity_mapping("ramp", 2),
    "linzmf": ShapeMapping("ramp", (1, 0)),
    "rampmf": _make_identity_mapping("ramp", 2),
    "rectmf": _make_identity_mapping("rectangle", 2),
    "discretemf": ShapeMapping("points", None),
    "cosinemf": _make_identity_mapping("cosine", 2),
    "spikemf": _make_identity_mapping("spike", 2),
    "concavemf": _make_identity_mapping("concave", 2),
    "binarymf": _make_identity_mapping("step", 2),
}
JFUZZYLOGIC_SHAPES = {
    "TRIAN": _make_identity_mapping("triangle", 3),
    "TRAPE": _make_identity_mapping("trapezoid", 4),
    "GAUSS": _make_identity_mapping("gaussian", 2),
    "GAUSS2": _make_identity_mapping("gaussian2", 4),
    "GBELL": ShapeMapping("bell", (2, 0, 1)),
    "SIGM": ShapeMapping("sigmoid", (1, 0)),
    "DSIGM": ShapeMapping("sigmoid_excess", (1, 0, 3, 2)),
}

FLL_TNORMS = {
    "Minimum": "minimum",
    "AlgebraicProduct": "product",
    "BoundedDifference": "lukasiewicz",
    "DrasticProduct": "drastic",
    "EinsteinProduct": "einstein",
    "HamacherProduct": "hamacher",
    "NilpotentMinimum": "nilpotent",
}
FLL_SNORMS = {
    "Maximum": "maximum",
    "AlgebraicSum": "probabilistic_sum",
    "BoundedSum": "bounded_sum",
    "DrasticSum": "drastic_sum",
    "EinsteinSum": "einstein_sum",
    "HamacherSum": "hamacher_sum",
    "NilpotentMaximum": "nilpotent_sum",
    "UnboundedSum": "sum",
    "NormalizedSum": "bounded_sum",  # (a + b) / max(1, a + b)
}
FLL_DEFUZZIFIERS = {
    "Centroid": "centroid",
    "Bisector": "bisector",
    "MeanOfMaximum": "mean_of_maxima",
    "SmallestOfMaximum": "smallest_of_maxima",
    "LargestOfMaximum": "largest_of_maxima",
    "WeightedAverage": "weighted_average",
    "WeightedSum": "weighted_sum",
}
#: fuzzylite has no separate names for inverting monotone terms.
TSUKAMOTO_DEFUZZIFIERS = {"weighted_average": "tsukamoto", "weighted_sum": "tsukamoto_sum"}
#: For each exponent of the hedge `power`, the named hedges that equal it.
POWER_HEDGES: dict[float, tuple[str, ...]] = {
    0.25: ("somewhat", "somewhat"),
    0.5: ("somewhat",),
    1: (),
    2: ("very",),
    3: ("extremely",),
    4: ("very", "very"),
}
#: The (name, parameters) of the negations that equal 1 - degree.
STANDARD_NEGATIONS = {("standard", ()), ("sugeno", (0.0,)), ("yager", (1.0,))}
FUZZYLITE_HEDGES = {
    "not": "NOT",
    "very": "very",
    "somewhat": "somewhat",
    "extremely": "indeed",
    "seldom": "seldom",
}
#: Maps the fuzzydsl name to the tool's name.
FUZZYLITE_FUNCTIONS = {
    name: name
    for name in [
        "abs",
        "min",
        "max",
        "floor",
        "ceil",
        "round",
        "fmod",
        "sqrt",
        "exp",
        "log",
        "log10",
        "log1p",
        "sin",
        "cos",
        "tan",
        "asin",
        "acos",
        "atan",
        "atan2",
        "sinh",
        "cosh",
        "tanh",
        "asinh",
        "acosh",
        "atanh",
    ]
}
ROUND_DIFFERENCE = (
    "`round` rounds a half to the even integer, as in pyfuzzylite 8; fuzzylite 6 rounds it away from 0"
)
JFUZZYLOGIC_FUNCTIONS = {"fmod": "%", "log": "LN", "log10": "LOG"} | {
    name: name.upper() for name in ("abs", "exp", "sin", "cos", "tan")
}

MATLAB_TNORMS = {"min": "minimum", "prod": "product"}
MATLAB_SNORMS = {"max": "maximum", "probor": "probabilistic_sum", "sum": "sum"}
OCTAVE_TNORMS = MATLAB_TNORMS | {
    "algebraic_product": "product",
    "bounded_difference": "lukasiewicz",
    "drastic_product": "drastic",
    "einstein_product": "einstein",
    "hamacher_product": "hamacher",
}
OCTAVE_SNORMS = {
    "max": "maximum",
    "sum": "sum",
    "algebraic_sum": "probabilistic_sum",
    "bounded_sum": "bounded_sum",
    "drastic_sum": "drastic_sum",
    "einstein_sum": "einstein_sum",
    "hamacher_sum": "hamacher_sum",
}
FIS_TNORMS = OCTAVE_TNORMS | {"nilpotent_minimum": "nilpotent"}
FIS_SNORMS = (
    MATLAB_SNORMS | OCTAVE_SNORMS | {"nilpotent_maximum": "nilpotent_sum", "normalized_sum": "bounded_sum"}
)
FIS_DEFUZZIFIERS = {
    "centroid": "centroid",
    "centroid_integral": "centroid",
    "bisector": "bisector",
    "mom": "mean_of_maxima",
    "som": "smallest_of_maxima",
    "lom": "largest_of_maxima",
    "wtaver": "weighted_average",
    "wtsum": "weighted_sum",
}
MATLAB_DEFUZZIFIERS = FIS_DEFUZZIFIERS | {
    "som": "smallest_magnitude_of_maxima",
    "lom": "largest_magnitude_of_maxima",
}
#: For an output of one sign, the pairs of equivalent defuzzifiers.
EQUIVALENT_DEFUZZIFIERS = {
    1: {
        "smallest_magnitude_of_maxima": "smallest_of_maxima",
        "largest_magnitude_of_maxima": "largest_of_maxima",
    },
    -1: {
        "smallest_magnitude_of_maxima": "largest_of_maxima",
        "largest_magnitude_of_maxima": "smallest_of_maxima",
    },
}
#: The hedges by code, which is the two decimal digits of a term number in a rule.
OCTAVE_HEDGE_CODES = {0: (), 5: ("somewhat",), 20: ("very",), 30: ("extremely",), 40: ("very", "very")}

IEC_TNORMS = {"MIN": "minimum", "PROD": "product", "BDIF": "lukasiewicz"}
IEC_SNORMS = {"MAX": "maximum", "ASUM": "probabilistic_sum", "BSUM": "bounded_sum"}
IEC_METHODS = {
    "COG": "centroid",
    "COA": "bisector",
    "LM": "smallest_of_maxima",
    "RM": "largest_of_maxima",
    "MM": "mean_of_maxima",
    "COGS": "weighted_average",
}
JFUZZYLOGIC_ACCUMULATIONS = {
    "MAX": "maximum",
    "BSUM": "bounded_sum",
    "PROBOR": "probabilistic_sum",
    "SUM": "sum",
}
FUZZYLITE_FCL_TNORMS = IEC_TNORMS | {
    "DPROD": "drastic",
    "EPROD": "einstein",
    "HPROD": "hamacher",
    "NMIN": "nilpotent",
}
FUZZYLITE_FCL_SNORMS = IEC_SNORMS | {
    "DSUM": "drastic_sum",
    "ESUM": "einstein_sum",
    "HSUM": "hamacher_sum",
    "NMAX": "nilpotent_sum",
    "UnboundedSum": "sum",
}
FUZZYLITE_FCL_METHODS = IEC_METHODS | {"COGSS": "weighted_sum"}
FCL_TNORMS = FUZZYLITE_FCL_TNORMS | {"DMIN": "drastic", "HAMACHER": "hamacher", "NIPMIN": "nilpotent"}
FCL_SNORMS = (
    FUZZYLITE_FCL_SNORMS
    | JFUZZYLOGIC_ACCUMULATIONS
    | {"NSUM": "bounded_sum", "DMAX": "drastic_sum", "EINSTEIN": "einstein_sum", "NIPMAX": "nilpotent_sum"}
)
FCL_METHODS = FUZZYLITE_FCL_METHODS | {"COGF": "weighted_average", "MOM": "mean_of_maxima"}
#: In FCL, declaring one of a pair implies the other. The last pair is jFuzzyLogic's, and is not a dual one.
FCL_NORM_PAIRS = {
    "MIN": "MAX",
    "PROD": "ASUM",
    "BDIF": "BSUM",
    "DMIN": "DMAX",
    "NIPMIN": "NIPMAX",
    "HAMACHER": "EINSTEIN",
}

#: The s-norm that De Morgan's laws give each t-norm.
DUAL_SNORMS = {
    "minimum": "maximum",
    "product": "probabilistic_sum",
    "lukasiewicz": "bounded_sum",
    "drastic": "drastic_sum",
    "einstein": "einstein_sum",
    "hamacher": "hamacher_sum",
    "nilpotent": "nilpotent_sum",
}
