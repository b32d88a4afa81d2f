"""Membership functions. Each is one expression that accepts an array or a scalar `x`."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from fuzzydsl import hookimpl, operator, where
from fuzzydsl_builtin.operators.hedges import indeed, seldom

POSITION_ROLES = ("position",)


def _get_positions(*positions: Any) -> tuple[Any, ...]:
    return positions


def _get_endpoints(*positions: Any) -> tuple[Any, Any]:
    return positions[0], positions[-1]


def _check_ascending(*positions: float) -> str | None:
    return None if all(a <= b for a, b in pairwise(positions)) else "its parameters in ascending order"


def _check_positive_width(centre: float, width: float) -> str | None:
    return None if width > 0 else "a width above 0"


def _check_distinct(a: float, b: float) -> str | None:
    return None if a != b else "two different points"


def _compute_ramp_support(zero: Any, one: Any) -> tuple[Any, Any]:
    return where(zero < one, zero, -np.inf), where(zero < one, np.inf, zero)


def _compute_bell_corners(centre: Any, width: Any, *_: Any) -> tuple[Any, ...]:
    return centre - 3 * width, centre - width, centre, centre + width, centre + 3 * width


def _compute_plateau_parameters(left: float, peak: float, right: float) -> tuple[float, ...]:
    """Return four corners whose plateau and slopes each take half of the distance between peaks."""
    return (3 * left + peak) / 4, (left + 3 * peak) / 4, (3 * peak + right) / 4, (peak + 3 * right) / 4


def _compute_gaussian_parameters(left: float, peak: float, right: float) -> tuple[float, float]:
    """Return (centre, sigma) for a full width at half maximum equal to the distance between peaks."""
    return peak, (right - left) / (4 * np.sqrt(2 * np.log(2)))


def _evaluate_edge(x: Any, a: Any, b: Any) -> Any:
    """Return 0 up to `a`, 1 from `b`, and a line between. A vertical edge (`a == b`) has the degree 1."""
    return where(x >= b, 1.0, where(x <= a, 0.0, (x - a) / where(b > a, b - a, 1.0)))


@operator(
    corners=_get_positions,
    support=_get_endpoints,
    roles=POSITION_ROLES,
    check=_check_ascending,
    partition=_get_positions,
)
def triangle(x: Any, a: float, b: float, c: float) -> Any:
    """Rises from a to its peak at b, and falls to c."""
    return np.minimum(_evaluate_edge(x, a, b), _evaluate_edge(-x, -c, -b))


@operator(
    corners=_get_positions,
    support=_get_endpoints,
    roles=POSITION_ROLES,
    check=_check_ascending,
    partition=_compute_plateau_parameters,
)
def trapezoid(x: Any, a: float, b: float, c: float, d: float) -> Any:
    """Rises from a to b, stays at 1 until c, and falls to d."""
    return np.minimum(_evaluate_edge(x, a, b), _evaluate_edge(-x, -d, -c))


@operator(
    corners=_get_positions,
    support=_get_endpoints,
    roles=POSITION_ROLES,
    check=_check_ascending,
    partition=lambda left, peak, right: ((left + peak) / 2, (peak + right) / 2),
)
def rectangle(x: Any, a: float, b: float) -> Any:
    """1 from a to b, and 0 elsewhere."""
    return where((x >= a) & (x <= b), 1.0, 0.0)


@operator(
    corners=_get_positions,
    support=_compute_ramp_support,
    inverse=lambda degree, zero, one: zero + degree * (one - zero),
    roles=POSITION_ROLES,
    check=_check_distinct,
)
def ramp(x: Any, zero_at: float, one_at: float) -> Any:
    """A straight slope from 0 to 1, in either direction, and level beyond."""
    return np.minimum(1.0, np.maximum(0.0, (x - zero_at) / (one_at - zero_at)))


@operator(corners=_get_positions, support=_get_endpoints, roles=POSITION_ROLES, constant=True)
def singleton(x: Any, at: float) -> Any:
    """1 at a single point. As a conclusion, it is that value."""
    return where(x == at, 1.0, 0.0)


def _check_points(*pairs: float) -> str | None:
    if len(pairs) < 2 or len(pairs) % 2:
        return "pairs of a position and a degree"
    if _check_ascending(*pairs[::2]):
        return "its positions in ascending order"
    return None if all(0 <= degree <= 1 for degree in pairs[1::2]) else "degrees from 0 to 1"


@operator(
    corners=lambda *pairs: pairs[::2],
    support=lambda *pairs: (where(pairs[1] > 0, -np.inf, pairs[0]), where(pairs[-1] > 0, np.inf, pairs[-2])),
    roles=("position", "degree"),
    check=_check_points,
)
def points(x: Any, *pairs: float) -> Any:
    """Straight lines through (x1, m1), (x2, m2), ..., level beyond the first and the last."""
    degree = where(x <= pairs[0], pairs[1], pairs[len(pairs) - 1])
    for i in range(0, len(pairs) - 2, 2):
        fraction = _evaluate_edge(x, pairs[i], pairs[i + 2])
        line = pairs[i + 1] + fraction * (pairs[i + 3] - pairs[i + 1])
        degree = where((x > pairs[i]) & (x < pairs[i + 2]), line, degree)
    # A vertical edge has several degrees at one x. The highest applies, as it does in a triangle.
    edge_degree = where(x == pairs[0], pairs[1], -1.0)
    for i in range(2, len(pairs), 2):
        edge_degree = where(x == pairs[i], np.maximum(edge_degree, pairs[i + 1]), edge_degree)
    return where(edge_degree >= 0, edge_degree, degree)


def _compute_log_gaussian(x: Any, centre: float, sigma: float) -> Any:
    z = (x - centre) / sigma
    return -0.5 * z * z


@operator(
    corners=_compute_bell_corners,
    logarithm=_compute_log_gaussian,
    roles=("position", "width"),
    check=_check_positive_width,
    partition=_compute_gaussian_parameters,
)
def gaussian(x: Any, centre: float, sigma: float) -> Any:
    """exp(-(x - centre)² / 2 sigma²)."""
    return np.exp(_compute_log_gaussian(x, centre, sigma))


def _compute_log_gaussian2(x: Any, left: float, left_sigma: float, right: float, right_sigma: float) -> Any:
    return _compute_log_gaussian(np.minimum(x, left), left, left_sigma) + _compute_log_gaussian(
        np.maximum(x, right), right, right_sigma
    )


@operator(
    corners=lambda left, a, right, b: (
        *_compute_bell_corners(left, a)[:3],
        *_compute_bell_corners(right, b)[2:],
    ),
    logarithm=_compute_log_gaussian2,
    roles=("position", "width"),
    check=lambda left, a, right, b: _check_positive_width(left, min(a, b)),
    partition=lambda *peaks: _compute_gaussian_parameters(*peaks) * 2,
)
def gaussian2(x: Any, left: float, left_sigma: float, right: float, right_sigma: float) -> Any:
    """Two-sided: the left half of one Gaussian times the right half of another."""
    return np.exp(_compute_log_gaussian2(x, left, left_sigma, right, right_sigma))


@operator(
    corners=_compute_bell_corners,
    roles=("position", "width", "exponent"),
    check=lambda centre, width, slope: _check_positive_width(centre, width),
    partition=lambda left, peak, right: (peak, (right - left) / 4, 2.0),
)
def bell(x: Any, centre: float, width: float, slope: float) -> Any:
    """1 / (1 + |(x - centre) / width|^(2 slope))."""
    # Unlike a power, `exp` and `log` compile to vector instructions.
    power = np.exp(2 * slope * np.log(np.abs((x - centre) / width)))
    return where(slope == 0, 0.5, 1 / (1 + power))


def _compute_log_sigmoid(x: Any, centre: float, slope: float) -> Any:
    z = slope * (x - centre)
    return np.minimum(z, 0.0) - np.log1p(np.exp(-np.abs(z)))


def _invert_sigmoid(degree: Any, centre: float, slope: float) -> Any:
    # A sigmoid never reaches 1, so a degree of 1 is replaced by the nearest that has an inverse.
    return centre + np.log(degree / np.maximum(1 - degree, 1e-16)) / slope


@operator(
    corners=lambda centre, slope: _compute_bell_corners(centre, 2 / slope),
    inverse=_invert_sigmoid,
    logarithm=_compute_log_sigmoid,
    roles=("position", "slope"),
    check=lambda centre, slope: None if slope else "a slope other than 0",
)
def sigmoid(x: Any, centre: float, slope: float) -> Any:
    """1 / (1 + exp(-slope (x - centre))). It falls if the slope is negative."""
    return 1 / (1 + np.exp(np.minimum(-slope * (x - centre), 709.0)))


@operator(
    corners=_get_positions,
    support=lambda a, b: (a, np.inf),
    inverse=lambda degree, a, b: a + seldom(degree) * (b - a),
    roles=POSITION_ROLES,
    check=_check_ascending,
)
def s_shape(x: Any, a: float, b: float) -> Any:
    """Rises smoothly, on two parabolas, from 0 at a to 1 at b."""
    return indeed(_evaluate_edge(x, a, b))


@operator(
    corners=_get_positions,
    support=lambda a, b: (-np.inf, b),
    inverse=lambda degree, a, b: b - seldom(degree) * (b - a),
    roles=POSITION_ROLES,
    check=_check_ascending,
)
def z_shape(x: Any, a: float, b: float) -> Any:
    """Falls smoothly, on two parabolas, from 1 at a to 0 at b."""
    return indeed(_evaluate_edge(-x, -b, -a))


@operator(
    corners=_get_positions,
    support=_get_endpoints,
    roles=POSITION_ROLES,
    check=lambda a, b, c, d: _check_ascending(a, b, d) or _check_ascending(a, c, d),
    partition=_compute_plateau_parameters,
)
def pi_shape(x: Any, a: float, b: float, c: float, d: float) -> Any:
    """s_shape(a, b) times z_shape(c, d)."""
    return s_shape(x, a, b) * z_shape(x, c, d)


@operator(
    corners=lambda centre, width: (centre - width / 2, centre, centre + width / 2),
    support=lambda centre, width: (centre - width / 2, centre + width / 2),
    roles=("position", "width"),
    check=_check_positive_width,
    partition=lambda left, peak, right: (peak, right - left),
)
def cosine(x: Any, centre: float, width: float) -> Any:
    """One wave, `width` from foot to foot: (1 + cos(2π (x - centre) / width)) / 2."""
    fraction = np.minimum(np.abs(x - centre) / width, 0.5)
    return np.sin(np.pi * (0.5 - fraction)) ** 2


def _compute_log_spike(x: Any, centre: float, width: float) -> Any:
    return -10 * np.abs(x - centre) / width


@operator(
    corners=lambda centre, width: _compute_bell_corners(centre, width / 5),
    logarithm=_compute_log_spike,
    roles=("position", "width"),
    check=_check_positive_width,
    partition=lambda left, peak, right: (peak, 2.5 * (right - left) / np.log(2)),
)
def spike(x: Any, centre: float, width: float) -> Any:
    """exp(-10 |x - centre| / width)."""
    return np.exp(_compute_log_spike(x, centre, width))


@operator(
    corners=_get_positions,
    inverse=lambda degree, half, one: one - (one - half) * (1 / degree - 1),
    roles=POSITION_ROLES,
    check=_check_distinct,
)
def concave(x: Any, half_at: float, one_at: float) -> Any:
    """A hyperbola that climbs to 1, in either direction: 1 / (1 + (one_at - x) / (one_at - half_at))."""
    return 1 / (1 + np.maximum(0.0, (one_at - x) / (one_at - half_at)))


@operator(
    corners=_get_positions,
    support=_compute_ramp_support,
    inverse=lambda degree, zero, one: one - (one - zero) * np.sqrt(1 - degree * degree),
    roles=POSITION_ROLES,
    check=_check_distinct,
)
def arc(x: Any, zero_at: float, one_at: float) -> Any:
    """A quarter of an ellipse from 0 to 1, in either direction, and level beyond."""
    fraction = ramp(x, zero_at, one_at)
    return np.sqrt(fraction * (2 - fraction))


@operator(
    corners=lambda a, b: (a, (a + b) / 2, b),
    support=_get_endpoints,
    roles=POSITION_ROLES,
    check=lambda a, b: _check_ascending(a, b) or _check_distinct(a, b),
)
def semi_ellipse(x: Any, a: float, b: float) -> Any:
    """The upper half of an ellipse that stands on a and b."""
    fraction = ramp(x, a, b)
    return 2 * np.sqrt(fraction * (1 - fraction))


_two_sigmoid_operator = operator(
    corners=lambda left, a, right, b: (
        *_compute_bell_corners(left, 2 / a),
        *_compute_bell_corners(right, 2 / b),
    ),
    roles=("position", "slope"),
    check=lambda left, a, right, b: None if a and b else "slopes other than 0",
)


@_two_sigmoid_operator
def sigmoid_product(x: Any, left: float, left_slope: float, right: float, right_slope: float) -> Any:
    """One sigmoid times another."""
    return sigmoid(x, left, left_slope) * sigmoid(x, right, right_slope)


@_two_sigmoid_operator
def sigmoid_difference(x: Any, left: float, left_slope: float, right: float, right_slope: float) -> Any:
    """The distance between two sigmoids, whichever is the higher."""
    return np.abs(sigmoid(x, left, left_slope) - sigmoid(x, right, right_slope))


@_two_sigmoid_operator
def sigmoid_excess(x: Any, left: float, left_slope: float, right: float, right_slope: float) -> Any:
    """How far the first sigmoid lies above the second, and 0 where it lies below."""
    return np.maximum(0.0, sigmoid(x, left, left_slope) - sigmoid(x, right, right_slope))


@hookimpl
def fuzzydsl_memberships() -> dict[str, Callable[..., Any]]:
    return {
        "triangle": triangle,
        "trapezoid": trapezoid,
        "rectangle": rectangle,
        "ramp": ramp,
        "singleton": singleton,
        "points": points,
        "gaussian": gaussian,
        "gaussian2": gaussian2,
        "bell": bell,
        "sigmoid": sigmoid,
        "s_shape": s_shape,
        "z_shape": z_shape,
        "pi_shape": pi_shape,
        "cosine": cosine,
        "spike": spike,
        "concave": concave,
        "arc": arc,
        "semi_ellipse": semi_ellipse,
        "sigmoid_product": sigmoid_product,
        "sigmoid_difference": sigmoid_difference,
        "sigmoid_excess": sigmoid_excess,
    }
