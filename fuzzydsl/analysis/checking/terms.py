"""Check the layout of terms: holes in a partition, terms out of range or order, and bounded outer terms."""

import math
from collections import defaultdict
from collections.abc import Iterator, Set
from itertools import pairwise

from fuzzydsl.analysis.checking.axes import VariableAxis
from fuzzydsl.analysis.checking.messages import describe_region, format_endpoint, format_limits, get_term_span
from fuzzydsl.analysis.checking.ordinal_scales import iter_scale_ranks
from fuzzydsl.analysis.checking.regions import (
    REAL_LINE,
    Region,
    compute_complement,
    intersect_regions,
    iter_intervals,
)
from fuzzydsl.analysis.checking.space import ConditionSpace
from fuzzydsl.analysis.checking.strength_expressions import MembershipLeaf
from fuzzydsl.analysis.linguistic_approximation import find_peak_position, format_value
from fuzzydsl.analysis.operators import has_crisp_consequents, is_additive
from fuzzydsl.diagnostics import Diagnostic, Severity
from fuzzydsl.model.rules import Clause
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Term
from fuzzydsl.names import format_name_list

#: A term whose maximum degree within the range is below this is treated as outside the range.
NEGLIGIBLE_DEGREE = 1e-6


def check_term_layout(space: ConditionSpace, uncovered_names: Set[str]) -> Iterator[Diagnostic]:
    """Yield the diagnostics for the terms of every variable of `space`.

    A hole is a warning if its variable is in `uncovered_names`, which bound an uncovered region, and
    otherwise a note.
    """
    structure = space.structure
    # In an additive model, an interval with no term just contributes 0.
    non_additive_inputs = {
        source
        for name in structure.consequents
        if not is_additive(structure, name)
        for source in structure.dependencies[name]
    }
    for name, axis in space.axes.items():
        terms = [term for term in axis.variable.terms if term.shape]
        is_read = name in space.tested_terms and not (
            axis.variable.is_concluded and structure.get_keyword_setting("chaining", name) == "activation"
        )
        yield from _check_terms_in_range(structure, axis, terms, is_read)
        yield from _check_term_order(structure, axis, terms)
        if is_read and not all(map(structure.is_value_term, terms)):
            regions = {term.name: _find_term_support(structure, axis, term) for term in terms}
            holes = compute_complement(regions.values())
            if name in non_additive_inputs or name in uncovered_names:
                yield from _check_partition_holes(
                    axis, regions, holes, "warning" if name in uncovered_names else "note"
                )
            if structure.get_keyword_setting("outside", name) == "extend" and not axis.variable.is_concluded:
                yield from _check_outer_terms(axis, holes)


def _find_term_support(structure: ResolvedRuleBase, axis: VariableAxis, term: Term) -> Region:
    """Return the support of `term`. A shape with a `logarithm` fact has unbounded support."""
    if structure.get_shape(axis.variable.name, term.name).operator.facts.logarithm:
        return REAL_LINE
    return axis.find_level_set(MembershipLeaf(axis.variable.name, term.name))


def _check_terms_in_range(
    structure: ResolvedRuleBase, axis: VariableAxis, terms: list[Term], is_read: bool
) -> Iterator[Diagnostic]:
    variable, name = axis.variable, axis.variable.name
    has_set_consequents = variable.is_concluded and structure.get_consequent_kind(name) == "sets"
    is_inverted = has_set_consequents and has_crisp_consequents(structure, name)
    is_extended = (
        is_read and not variable.is_concluded and structure.get_keyword_setting("outside", name) == "extend"
    )
    if variable.range is None or is_inverted or is_extended:
        return
    for term in terms:
        if variable.is_concluded and is_additive(structure, name) and structure.is_value_term(term):
            continue  # An additive contribution is not on the scale of the sum.
        if axis.find_maximum(MembershipLeaf(name, term.name), variable.range)[1] < NEGLIGIBLE_DEGREE:
            message = f"`{term.name}` lies outside the range of `{name}`, {format_limits(variable.range)}"
            help_text = "move the term, or widen the range"
            yield Diagnostic(
                "term-outside", message, get_term_span(variable, term), help_text, severity="warning"
            )
        elif (
            has_set_consequents
            and not structure.is_value_term(term)
            and not axis.compute_height(MembershipLeaf(name, term.name))
        ):
            is_point = structure.find_point(Clause(variable=name, term=term.name)) is not None
            effect = "counts only where no other set does" if is_point else "has no effect"
            message = f"`{term.name}` has no area within the range, so concluding it {effect}"
            help_text = "give it some width inside the range"
            yield Diagnostic(
                "empty-term", message, get_term_span(variable, term), help_text, severity="warning"
            )


def _check_term_order(
    structure: ResolvedRuleBase, axis: VariableAxis, terms: list[Term]
) -> Iterator[Diagnostic]:
    scales = defaultdict(list)
    for term in terms:
        for scale, rank in iter_scale_ranks(term.name):
            scales[scale].append((rank, term))
    for ranked_terms in scales.values():
        ranked_terms.sort(key=lambda pair: pair[0])
        for (lower_rank, lower), (upper_rank, upper) in pairwise(ranked_terms):
            lower_peak, upper_peak = (
                find_peak_position(structure.get_shape(axis.variable.name, entry.name))
                for entry in (lower, upper)
            )
            if lower_rank < upper_rank and lower_peak > upper_peak:
                peaks = f"they peak at {format_value(lower_peak, 6)} and {format_value(upper_peak, 6)}"
                message = f"`{lower.name}` lies above `{upper.name}`: {peaks}"
                span, help_text = get_term_span(axis.variable, lower), "swap their names or their shapes"
                yield Diagnostic("term-order", message, span, help_text, severity="warning")
                return


def _check_partition_holes(
    axis: VariableAxis, regions: dict[str, Region], holes: Region, severity: Severity
) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each interval in `holes` that has a term on both sides."""
    term_by_stop = {stop: term for term, region in regions.items() for stop in region[1::2]}
    term_by_start = {start: term for term, region in regions.items() for start in region[::2]}
    for start, stop in zip(holes[::2], holes[1::2], strict=True):
        if start in term_by_stop and stop in term_by_start and intersect_regions((start, stop), axis.domain):
            adjacent_terms = list(dict.fromkeys([term_by_stop[start], term_by_start[stop]]))
            preposition = "between" if len(adjacent_terms) > 1 else "within"
            message = (
                f"no term applies where {describe_region(axis, (start, stop))}, "
                f"{preposition} {format_name_list(adjacent_terms)}"
            )
            span, help_text = (
                get_term_span(axis.variable, axis.variable.get_term(term_by_start[stop])),
                "widen a term, so that they overlap",
            )
            yield Diagnostic("hole", message, span, help_text, severity=severity)


def _check_outer_terms(axis: VariableAxis, holes: Region) -> Iterator[Diagnostic]:
    name, sides = axis.variable.name, []
    for first, last in iter_intervals(holes):
        if math.isinf(first) != math.isinf(last):
            sides.append(
                f"below {format_endpoint(axis, last)}"
                if math.isinf(first)
                else f"above {format_endpoint(axis, first)}"
            )
    if sides:
        message = f"`{name}` is read beyond its range, but has no term {' or '.join(sides)}"
        help_text = "end the outer terms with a shape that stays level, or remove `USE outside = extend`"
        yield Diagnostic(
            "terms-end", message, axis.variable.find_token_span(name), help_text, severity="note"
        )
