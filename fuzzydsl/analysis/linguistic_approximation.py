"""Describe a crisp value by linguistic terms, and format values for display."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fuzzydsl.engine import TermValue
from fuzzydsl.model.formulas import NumberLiteral
from fuzzydsl.model.shapes import TermShape
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable

#: A number, a label, or None for a missing value.
type DecodedValue = float | str | None

#: The names of five equal bins of the range, for a variable without terms.
RANGE_BIN_NAMES = ("very low", "low", "medium", "high", "very high")
#: The relative difference below which two degrees are treated as equal.
DEGREE_TOLERANCE = 1e-9


def format_value(value: DecodedValue, digits: int = 4) -> str:
    """Format `value` with `digits` significant digits, or with all its integer digits if there are more."""
    if value is None or isinstance(value, str):
        return "no value" if value is None else value
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e15 else f"{value + 0.0:.{digits}g}"


def format_with_unit(variable: Variable, value: DecodedValue, digits: int = 4) -> str:
    """Format `value` with `digits` significant digits and the unit of `variable`."""
    return format_value(value, digits) + (f" {variable.unit}" if variable.unit and value is not None else "")


def decode_value(variable: Variable, encoded_value: float) -> DecodedValue:
    """Convert the engine's `encoded_value` of `variable` to a number, a label, or None for NaN."""
    if math.isnan(encoded_value):
        return None
    return variable.labels[int(encoded_value)] if variable.labels else float(encoded_value)


class TermMatch(NamedTuple):
    """The match between a value and the terms of its variable."""

    #: The degree of each term that is a fuzzy set.
    degrees: dict[str, float]
    #: The terms with the maximum degree, or the nearest terms if every degree is 0.
    best_terms: list[str]
    description: str | None


class LinguisticApproximator:
    """A mapping from the values of the numeric variable `name` to its terms."""

    def __init__(self, structure: ResolvedRuleBase, name: str) -> None:
        self._variable = variable = structure.variables[name]
        self._shapes = {
            t.name: structure.get_shape(name, t.name)
            for t in variable.terms
            if not structure.is_value_term(t)
        }
        #: A query for each term that is a formula. `match_terms` takes their values.
        self.formula_queries = {
            term.name: TermValue(name, term.name) for term in variable.terms if term.formula
        }
        self._peak_positions = {
            term.name: find_peak_position(structure.get_shape(name, term.name))
            for term in variable.terms
            if term.shape
        }
        constants = [
            formula.value for formula in structure.iter_formulas(name) if isinstance(formula, NumberLiteral)
        ]
        self._limits = variable.range or (min(constants, default=0.0), max(constants, default=0.0))

    def match_terms(self, position: float, formula_values: Sequence[float]) -> TermMatch:
        """Match `position` to the terms. `formula_values` are the results of `formula_queries`."""
        if not math.isfinite(position):
            return TermMatch({}, [], None)
        degrees = {term: float(shape(np.array(position))) for term, shape in self._shapes.items()}
        if (max_degree := max(degrees.values(), default=0.0)) > 0:
            best_terms = [
                term for term, degree in degrees.items() if degree >= max_degree * (1 - DEGREE_TOLERANCE)
            ]
            return TermMatch(degrees, best_terms, _describe_by_degrees(degrees, best_terms))
        term_positions = self._peak_positions | dict(zip(self.formula_queries, formula_values, strict=True))
        distances = {
            term: abs(term_position - position)
            for term, term_position in term_positions.items()
            if math.isfinite(term_position)
        }
        if not distances:
            return TermMatch(degrees, [], self._describe_by_range(position))
        min_distance, tolerance = min(distances.values()), DEGREE_TOLERANCE * abs(position)
        best_terms = [term for term, distance in distances.items() if distance <= min_distance + tolerance]
        return TermMatch(
            degrees,
            best_terms,
            best_terms[0] if min_distance <= tolerance else f"nearest to {' and '.join(best_terms[:2])}",
        )

    def _describe_by_range(self, position: float) -> str | None:
        low, high = self._limits
        if low == high:
            return None
        bin_index = min(
            max(int(len(RANGE_BIN_NAMES) * (position - low) / (high - low)), 0), len(RANGE_BIN_NAMES) - 1
        )
        subject = f"its {self._variable.transform} is " if self._variable.transform else ""
        return (
            f"{subject}{RANGE_BIN_NAMES[bin_index]} "
            f"on a scale from {format_value(low)} to {format_value(high)}"
        )


def find_peak_position(shape: TermShape, limits: tuple[float, float] | None = None) -> float:
    """Return the centre of the plateau of `shape` within `limits`, by default its breakpoints' range."""
    if shape.operator.facts.constant:
        return shape.parameters[0]
    breakpoints = shape.get_corners() or (0.0,)
    x, degree = shape.sample_degrees(*limits or (min(breakpoints), max(breakpoints)))
    plateau = x[degree >= np.nanmax(degree)]
    return float(plateau[np.argmin(np.abs(plateau - (plateau[0] + plateau[-1]) / 2))])


def _describe_by_degrees(degrees: Mapping[str, float], best_terms: list[str]) -> str:
    top_term, *other_terms = sorted(degrees, key=lambda term: -degrees[term])
    if len(best_terms) > 1:
        return f"between {best_terms[0]} and {best_terms[1]}"
    if other_terms and degrees[other_terms[0]] >= degrees[top_term] / 4:
        return f"mostly {top_term}, partly {other_terms[0]}"
    return top_term if degrees[top_term] >= 0.25 else f"barely {top_term}"
