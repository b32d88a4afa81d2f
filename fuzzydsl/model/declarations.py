"""Validation of a single variable declaration: its range, labels, default and terms."""

import math
from collections.abc import Iterator

import numpy as np

from fuzzydsl.diagnostics import Diagnostic, FuzzyDSLError, make_error
from fuzzydsl.model.nodes import SyntaxNode
from fuzzydsl.model.partitions import build_partition
from fuzzydsl.model.settings import resolve_operator_call
from fuzzydsl.model.shapes import TermShape
from fuzzydsl.model.variables import Term, Variable
from fuzzydsl.names import NameIndex, format_label
from fuzzydsl.plugins.registry import Registry


def resolve_declaration(variable: Variable, registry: Registry, errors: list[Diagnostic]) -> Variable:
    """Return `variable` with its `TERMS` partition built and its shapes resolved in `registry`.

    Diagnostics are appended to `errors`.
    """
    declaration_errors = [
        *_check_attributes(variable),
        *_check_range(variable),
        *_check_unique_terms(variable),
    ]
    errors += declaration_errors
    if variable.even_term_count and variable.range and not declaration_errors:
        try:
            variable = build_partition(variable, variable.range, registry)
        except FuzzyDSLError as error:
            errors += error.diagnostics
    terms = list(variable.terms)
    for index, term in enumerate(terms[variable.even_term_count :], variable.even_term_count):
        try:
            terms[index] = _resolve_term(term, None if declaration_errors else variable.range, registry)
        except FuzzyDSLError as error:
            errors += error.diagnostics
    default = variable.default
    try:
        default = None if default is None else resolve_value(variable, default, variable)
    except FuzzyDSLError as error:
        errors += error.diagnostics
    return variable.copy_with(terms=tuple(terms), default=default)


def resolve_value(variable: Variable, value: float | str, node: SyntaxNode) -> float | str:
    """Return `value` as a number, or as the declared spelling of a label of `variable`.

    An invalid value raises an error located in `node`.
    """
    text = format_label(value)
    span = node.find_token_span(text, last=True)
    if not variable.labels:
        if isinstance(value, str):
            raise make_error(
                "not-a-number", f"`{variable.name}` is a number, not `{value}`", span, "write a number"
            )
        return value
    labels = NameIndex(variable.labels)
    label = labels.find(text)
    if label is None:
        raise make_error(
            "unknown-label", f"`{variable.name}` has no label `{text}`", span, labels.suggest(text)
        )
    return label


def _resolve_term(term: Term, value_range: tuple[float, float] | None, registry: Registry) -> Term:
    if term.shape is None:
        return term
    call = resolve_operator_call(term.shape, "membership", registry)
    shape = TermShape.from_call(call, registry)
    if not 0 < term.height <= 1 or (term.height != 1 and shape.operator.facts.constant):
        message = f"`{term.name}` cannot have the height {term.height:g}"
        help_text = "a fuzzy set may have a height above 0 and up to 1; a value has none"
        raise make_error(
            "bad-height", message, term.find_token_span(format_label(term.height), last=True), help_text
        )
    if value_range and not shape.operator.facts.check and not shape.operator.facts.constant:
        _check_degrees(term, shape, value_range)
    return term if call is term.shape else term.copy_with(shape=call)


def _check_degrees(term: Term, shape: TermShape, value_range: tuple[float, float]) -> None:
    """Sample `shape` over `value_range`, for an operator that has no parameter check."""
    help_text = f"check the parameters, or the code of `{shape.operator.origin}`"
    try:
        x, degrees = shape.sample_degrees(*value_range)
    except Exception as error:
        message = f"`{shape.operator.name}` fails on an array of values: {type(error).__name__}: {error}"
        raise make_error(
            "broken-plugin", message, term.span, "write it with NumPy and `fuzzydsl.where`"
        ) from error
    if (invalid_indices := np.flatnonzero(~((degrees >= -1e-12) & (degrees <= 1 + 1e-12)))).size:
        message = (
            f"`{term.name}` has the degree {degrees[invalid_indices[0]]:g} "
            f"at {x[invalid_indices[0]]:g}, outside 0 to 1"
        )
        raise make_error("bad-parameters", message, term.span, help_text)


def _check_attributes(variable: Variable) -> Iterator[Diagnostic]:
    name, has_numeric_attributes = (
        variable.name,
        variable.range or variable.terms or variable.transform or variable.formula,
    )
    if variable.labels and has_numeric_attributes:
        message = f"`{name}` has labels, so it cannot also have a range, terms, a formula or `AS`"
        yield Diagnostic(
            "bad-declaration",
            message,
            variable.find_token_span("ONE"),
            "remove either the labels or the other attributes",
        )
    if variable.sentinels and (variable.labels or variable.role == "let"):
        message = f"`MISSING` is for numeric inputs and outputs, and `{name}` is neither"
        yield Diagnostic(
            "bad-declaration", message, variable.find_token_span("MISSING", last=True), "remove `MISSING`"
        )
    if variable.holds_previous and not variable.is_concluded:
        message = f"no rule concludes `{name}`, so it cannot hold a previous value"
        yield Diagnostic(
            "bad-declaration", message, variable.find_token_span("PREVIOUS", last=True), "remove `PREVIOUS`"
        )
    if variable.is_clipped and not (variable.is_concluded and variable.range):
        message, help_text = (
            (f"`CLIPPED` limits a result to its range, and `{name}` has none", f"write `{name} [low, high]`")
            if variable.is_concluded and not variable.labels
            else (
                f"`CLIPPED` is for numbers that rules conclude, and `{name}` is not one",
                "remove `CLIPPED`",
            )
        )
        yield Diagnostic("bad-declaration", message, variable.find_token_span("CLIPPED"), help_text)
    if variable.transform and not variable.is_concluded:
        help_text = f"use a private variable: `LET z = {variable.transform}(...)`"
        yield Diagnostic(
            "bad-declaration", "`AS` is for outputs", variable.find_token_span("AS", last=True), help_text
        )
    if variable.formula and variable.role != "let":
        help_text = "declare it with `LET`, or conclude it with `ALWAYS`"
        yield Diagnostic("bad-declaration", "only `LET` takes a formula", variable.formula.span, help_text)


def _check_range(variable: Variable) -> Iterator[Diagnostic]:
    name, span = variable.name, variable.find_token_span(variable.name)
    if variable.range and not 0 < variable.range[1] - variable.range[0] < math.inf:
        message = f"the range of `{name}` runs from {variable.range[0]:g} to {variable.range[1]:g}"
        yield Diagnostic("bad-range", message, span, "write `[low, high]` with low < high")
    elif variable.even_term_count and variable.range and max(map(abs, variable.range)) > 1e300:
        message = f"the range of `{name}` exceeds 1e300, the limit for `TERMS`"
        yield Diagnostic("bad-range", message, span, "write the actual range of its values")
    if variable.even_term_count and not variable.range:
        message = f"`TERMS` partitions a range, and `{name}` has none"
        yield Diagnostic("missing-range", message, span, f"write `{name} [low, high] TERMS ...`")
    if variable.even_term_count == 1:
        help_text = "list another, or write `name = shape(...)`"
        yield Diagnostic(
            "bad-declaration",
            "`TERMS` needs at least two terms",
            variable.find_token_span("TERMS"),
            help_text,
        )


def _check_unique_terms(variable: Variable) -> Iterator[Diagnostic]:
    seen_names = set()
    for name, node in [
        *((label, variable) for label in variable.labels),
        *((t.name, t) for t in variable.terms),
    ]:
        if name in seen_names:
            span = node.find_token_span(name, last=node is variable)
            yield Diagnostic(
                "duplicate-term", f"`{variable.name}` already has `{name}`", span, "rename or remove one"
            )
        seen_names.add(name)
