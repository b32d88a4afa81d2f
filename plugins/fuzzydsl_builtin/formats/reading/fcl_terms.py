"""The terms of an FCL file, and the range that they imply."""

import math
from collections.abc import Sequence

from fuzzydsl.plugin_api import FormatReport, OperatorCall, Span, Term, make_error
from fuzzydsl_builtin.formats import name_tables
from fuzzydsl_builtin.formats.name_tables import FUZZYLITE_SHAPES, JFUZZYLOGIC_SHAPES
from fuzzydsl_builtin.formats.reading import text
from fuzzydsl_builtin.formats.reading.arithmetic import read_formula, read_jfuzzylogic_formula
from fuzzydsl_builtin.formats.reading.fcl_syntax import FclNode, parse_constant
from fuzzydsl_builtin.formats.reading.terms import make_shape_call, make_sugeno_formula, make_term_with_height

_SHAPES = {**JFUZZYLOGIC_SHAPES, **FUZZYLITE_SHAPES, "Linear": None}


def read_term(
    node: FclNode, code: str, inputs: Sequence[str], is_fuzzylite: bool, report: FormatReport
) -> Term:
    """Return the term that `node` defines, in fuzzylite's dialect if `is_fuzzylite`.

    `code` is the file's text with comments masked, and `inputs` names the variables of a `Linear` term.
    Warnings go to `report`.
    """
    keyword, label, body = node.children
    tokens = _collect_tokens(body)
    name, span = label.text, Span(keyword.source, keyword.start, tokens[-1].end)
    if body.kind == "formula":
        parse_formula = read_formula if is_fuzzylite else read_jfuzzylogic_formula
        return Term(name=name, formula=parse_formula(tokens[1], report, code), span=span)
    if body.kind != "shape":
        implicit_mapping = FUZZYLITE_SHAPES["Discrete" if body.kind == "points" else "Constant"]
        return Term(
            name=name,
            shape=make_shape_call(implicit_mapping, _parse_parameters(tokens), label, span),
            span=span,
        )
    token = tokens[0]
    if body.find_children("points") and token.text.lower() != "discrete":
        message = f"{text.quote_excerpt(token)} with a list of points is not supported"
        raise make_error("unsupported", message, token, "give each value a term of its own")
    mapping, numbers = text.lookup_name(token, _SHAPES, "shape"), _parse_parameters(tokens[1:])
    if mapping is None:
        return Term(name=name, formula=make_sugeno_formula(numbers, inputs, token, span), span=span)
    if mapping.shape == "cosine" and not is_fuzzylite:  # jFuzzyLogic's has the half width, then the centre.
        mapping, numbers = (
            name_tables.ShapeMapping("cosine", (1, 0)),
            [2 * n for n in numbers[:1]] + numbers[1:],
        )
    if is_fuzzylite:
        return make_term_with_height(name, mapping, numbers, token, span)
    return Term(name=name, shape=make_shape_call(mapping, numbers, token, span), span=span)


def infer_range(terms: Sequence[Term]) -> tuple[float, float] | None:
    """Return the interval that `terms` cover, or None if it is empty or unbounded.

    A curved shape has the extent that jFuzzyLogic gives it.
    """
    try:
        positions = [position for term in terms if term.shape for position in _compute_extent(term.shape)]
    except ArithmeticError, ValueError:  # The shape's own check reports such parameters.
        return None
    return (
        (min(positions), max(positions))
        if positions and 0 < max(positions) - min(positions) < math.inf
        else None
    )


def _compute_extent(shape: OperatorCall) -> Sequence[float]:
    p = shape.parameters
    match shape.name:
        case "points":
            return p[::2]
        case "gaussian" | "gaussian2":
            return p[0] - 4 * p[1], p[-2] + 4 * p[-1]
        case "bell":
            half_width = p[1] * math.pow(999, 1 / (2 * p[2]))
        case "cosine" | "spike":
            half_width = p[1] / 2
        case name if name.startswith("sigmoid"):
            return [centre + side / slope for centre, slope in (p[:2], p[-2:]) for side in (-9, 9)]
        case _:
            return p
    return p[0] - half_width, p[0] + half_width


def _collect_tokens(node: FclNode) -> list[Span]:
    return [
        token
        for child in node.children
        for token in (_collect_tokens(child) if isinstance(child, FclNode) else [child])
    ]


def _parse_parameters(tokens: Sequence[Span]) -> list[float]:
    return [parse_constant(token, "a parameter") for token in tokens if token.text not in "()"]
