"""Defuzzifiers, which reduce a fuzzy set or the rules' values to one number.

Those for sets read (x, degree) as the vertices of a polyline, and are exact on it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzydsl import hookimpl, operator
from fuzzydsl.plugin_api import Array

#: The relative difference below which degrees or areas differ only by rounding.
TIE_TOLERANCE = 1e-12


def _divide_moment_by_area(area: Any, moment: Any) -> Any:
    return moment / area


def _select_moment(area: Any, moment: Any) -> Any:
    return moment


@operator(moments=_divide_moment_by_area, polyline=True)
def centroid(x: Array, degree: Array) -> Any:
    """The point on which the set balances: ∫xμ dx / ∫μ dx."""
    left, right, width = degree[:-1], degree[1:], x[1:] - x[:-1]
    moment = width * (x[:-1] * (2 * left + right) + x[1:] * (left + 2 * right)) / 6
    return _divide_moment_by_area(np.sum(width * (left + right)) / 2, np.sum(moment))


def _find_area_quantile(x: Array, degree: Array, area: float, tolerance: float) -> Any:
    """Return the first point at which the cumulative area reaches `area`. `x` may ascend or descend."""
    for i in range(len(x) - 1):
        width, left, right = abs(x[i + 1] - x[i]), degree[i], degree[i + 1]
        segment_area = width * (left + right) / 2
        if segment_area > area + tolerance:
            max_degree = max(left, right)  # Squares of tiny degrees would underflow.
            left, right, remaining_area = left / max_degree, right / max_degree, area / max_degree / width
            fraction = (
                2
                * remaining_area
                / (left + np.sqrt(max(0.0, left * left + 2 * (right - left) * remaining_area)))
            )
            return x[i] + fraction * (x[i + 1] - x[i])
        area -= segment_area
        if area <= tolerance:
            return x[i + 1]
    return x[-1]


@operator(polyline=True)
def bisector(x: Array, degree: Array) -> Any:
    """The point with half of the area on each side. If that is a gap, the gap's midpoint."""
    half_area = 0.0
    for i in range(len(x) - 1):
        half_area += (x[i + 1] - x[i]) * (degree[i] + degree[i + 1]) / 4
    tolerance = 10 * TIE_TOLERANCE * half_area
    return (
        _find_area_quantile(x, degree, half_area, tolerance)
        + _find_area_quantile(x[::-1], degree[::-1], half_area, tolerance)
    ) / 2


def _compute_maxima_threshold(degree: Array) -> Any:
    return degree.max() * (1 - TIE_TOLERANCE)


@operator(polyline=True)
def smallest_of_maxima(x: Array, degree: Array) -> Any:
    """The lowest point at which the set is highest."""
    threshold, i = _compute_maxima_threshold(degree), 0
    while degree[i] < threshold:
        i += 1
    return x[i]


@operator(polyline=True)
def largest_of_maxima(x: Array, degree: Array) -> Any:
    """The highest point at which the set is highest."""
    return smallest_of_maxima(x[::-1], degree[::-1])


#: Magnitudes that differ by less than this fraction of the range are a tie.
MAGNITUDE_TOLERANCE = 1e-9


@operator(polyline=True, uses_origin=True)
def smallest_magnitude_of_maxima(x: Array, degree: Array) -> Any:
    """The maximum nearest to 0, and the negative one in a tie. This is MATLAB's `som`."""
    threshold, tolerance = _compute_maxima_threshold(degree), MAGNITUDE_TOLERANCE * (x[-1] - x[0])
    nearest = np.inf
    for i in range(len(x)):
        if degree[i] >= threshold:
            if i > 0 and x[i - 1] < 0 < x[i] and degree[i - 1] >= threshold:
                return 0.0
            if abs(x[i]) < abs(nearest) - (tolerance if nearest < 0 < x[i] else 0.0):
                nearest = x[i]
    return nearest


@operator(polyline=True, uses_origin=True)
def largest_magnitude_of_maxima(x: Array, degree: Array) -> Any:
    """The maximum farthest from 0, and the negative one in a tie. This is MATLAB's `lom`."""
    lowest, highest = smallest_of_maxima(x, degree), largest_of_maxima(x, degree)
    return highest if lowest >= 0 or lowest + highest > MAGNITUDE_TOLERANCE * (x[-1] - x[0]) else lowest


@operator(polyline=True)
def mean_of_maxima(x: Array, degree: Array) -> Any:
    """The middle of the highest plateaus, weighed by length, or the mean of the peaks if there is none."""
    threshold, min_plateau_width = _compute_maxima_threshold(degree), 1e-9 * (x[-1] - x[0])
    length = moment = peak_count = position_sum = 0.0
    start = 0
    for i in range(len(x)):
        if degree[i] < threshold:
            start = i + 1
        elif i + 1 == len(x) or degree[i + 1] < threshold:
            width, middle = x[i] - x[start], (x[i] + x[start]) / 2
            peak_count, position_sum = peak_count + 1, position_sum + middle
            if width > min_plateau_width:
                fraction = width / (x[-1] - x[0])  # `width * middle` may overflow.
                length, moment = length + fraction, moment + fraction * middle
    return moment / length if length > 0 else position_sum / peak_count


@operator(moments=_divide_moment_by_area, blends=True)
def weighted_average(x: Array, degree: Array) -> Any:
    """The rules' values, weighed by their strengths: Σxμ / Σμ."""
    return _divide_moment_by_area(np.sum(degree), np.sum(x * degree))


@operator(moments=_select_moment, blends=True)
def weighted_sum(x: Array, degree: Array) -> Any:
    """Each rule adds its value times its strength: Σxμ."""
    return np.sum(x * degree)


@operator(moments=_divide_moment_by_area, blends=True, inverts=True)
def tsukamoto(x: Array, degree: Array) -> Any:
    """The weighted average of the points where each rule's monotone term reaches the rule's strength."""
    return weighted_average(x, degree)


@operator(moments=_select_moment, blends=True, inverts=True)
def tsukamoto_sum(x: Array, degree: Array) -> Any:
    """As `tsukamoto`, but the weighted sum of the points."""
    return weighted_sum(x, degree)


@hookimpl
def fuzzydsl_defuzzifiers() -> dict[str, Callable[..., Any]]:
    return {
        "centroid": centroid,
        "bisector": bisector,
        "mean_of_maxima": mean_of_maxima,
        "smallest_of_maxima": smallest_of_maxima,
        "largest_of_maxima": largest_of_maxima,
        "smallest_magnitude_of_maxima": smallest_magnitude_of_maxima,
        "largest_magnitude_of_maxima": largest_magnitude_of_maxima,
        "weighted_average": weighted_average,
        "weighted_sum": weighted_sum,
        "tsukamoto": tsukamoto,
        "tsukamoto_sum": tsukamoto_sum,
    }
