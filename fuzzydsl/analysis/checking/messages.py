"""Format regions, values and rule locations for diagnostics."""

import math
import shlex
from collections.abc import Mapping

from fuzzydsl.analysis.checking.axes import VariableAxis
from fuzzydsl.analysis.checking.regions import Region, find_shortest_decimal, iter_intervals
from fuzzydsl.analysis.linguistic_approximation import DecodedValue
from fuzzydsl.diagnostics import Span
from fuzzydsl.language.lexical import format_number_token
from fuzzydsl.model.rules import Rule
from fuzzydsl.model.variables import Term, Variable
from fuzzydsl.names import format_name_list

UNDEFINED_HELP = "look for a division by zero, or a logarithm or root outside its domain"


def get_region_labels(axis: VariableAxis, region: Region) -> list[str]:
    """Return the labels of `axis` that lie in `region`, or an empty list if the axis is numeric."""
    intervals = iter_intervals(region) if axis.variable.labels else ()
    return [label for low, high in intervals for label in axis.variable.labels[int(low) : int(high) + 1]]


def describe_region(axis: VariableAxis, region: Region) -> str:
    """Describe the labels or the first interval of `region` on `axis`.

    "from 4 to 6" is a closed interval, and "between 4 and 6" an open one.
    """
    name, (low, high) = axis.variable.name, next(iter_intervals(region))
    if labels := get_region_labels(axis, region):
        return f"`{name}` is {format_name_list(labels, 'or')}"
    low_text, high_text = format_endpoint(axis, low), format_endpoint(axis, high)
    # A breakpoint that is displayed as an endpoint may lie just outside the interval.
    is_low_open = float(low_text) < low and float(low_text) in axis.breakpoints
    is_high_open = float(high_text) > high and float(high_text) in axis.breakpoints
    if math.isinf(low):
        return f"`{name}` is below {high_text}" if is_high_open else f"`{name}` is {high_text} or less"
    if math.isinf(high):
        return f"`{name}` is above {low_text}" if is_low_open else f"`{name}` is {low_text} or more"
    if low_text == high_text:
        return f"`{name}` is {low_text}"
    if is_low_open and is_high_open:
        return f"`{name}` is between {low_text} and {high_text}"
    return (
        f"`{name}` is from {'just above ' * is_low_open}{low_text} "
        f"to {'just below ' * is_high_open}{high_text}"
    )


def format_endpoint(axis: VariableAxis, x: float) -> str:
    """Format the endpoint `x` on `axis` without the digits that are rounding error."""
    tolerance = max(1e-10 * (axis.finite_range[1] - axis.finite_range[0]), 4 * math.ulp(x))
    return format_number_token(find_shortest_decimal(x - tolerance, x + tolerance) if math.isfinite(x) else x)


def format_assignments(values: Mapping[str, DecodedValue]) -> str:
    """Format `values` as command-line arguments of `eval` and `explain`."""
    pairs = (
        f"{name}={format_number_token(value) if isinstance(value, float) else value}"
        for name, value in values.items()
    )
    return (
        "`"
        + " ".join(pair if pair.replace("=", "_").isidentifier() else shlex.quote(pair) for pair in pairs)
        + "`"
    )


def format_limits(limits: tuple[float, float]) -> str:
    """Format `limits` as `[low, high]`."""
    return "[{}, {}]".format(*map(format_number_token, limits))


def format_rule_reference(rule: Rule, rule_index: int) -> str:
    """Refer to `rule` by its line, or by its one-based `rule_index` if it has no source span."""
    return f"the rule on line {rule.span.line}" if rule.span else f"rule {rule_index + 1}"


def get_rule_location(rule: Rule, rule_index: int) -> str | None:
    """Return a location made from `rule_index` if `rule` has no source span, and otherwise None."""
    return None if rule.span else f"rule {rule_index + 1}"


def get_term_span(variable: Variable, term: Term) -> Span | None:
    """Return the source span of the name of `term` in the declaration of `variable`."""
    return term.find_token_span(term.name) or variable.find_token_span(term.name, last=True)
