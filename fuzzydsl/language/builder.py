"""Lark callbacks that build a model node as soon as each grammar rule is reduced."""

import math
import re
from contextvars import ContextVar
from typing import Any, NamedTuple

from lark import Token, Transformer

from fuzzydsl.diagnostics import Diagnostic, Source, Span
from fuzzydsl.language.lexical import CONSTANTS, TRANSFORMS, unquote
from fuzzydsl.model.formulas import (
    CURVE_FUNCTION,
    ArithmeticExpression,
    Formula,
    FunctionCall,
    NumberLiteral,
    UnaryMinus,
    VariableReference,
)
from fuzzydsl.model.nodes import OperatorCall, SyntaxNode
from fuzzydsl.model.rules import NOT, And, Assignment, Clause, Not, Or, Rule
from fuzzydsl.model.statements import (
    AboutStatement,
    BlockHeader,
    ExpectStatement,
    NamedValue,
    OutputAssertion,
    SystemHeader,
    UseSetting,
    UseStatement,
)
from fuzzydsl.model.variables import Term, Variable
from fuzzydsl.names import NameIndex

Children = list[Any]


class ParseContext(NamedTuple):
    """The `source` being parsed, and the non-fatal `errors` found in it."""

    source: Source
    errors: list[Diagnostic]


class VariableAttribute(NamedTuple):
    """A part of a declaration: its `description` for messages, and the variable `fields` that it sets."""

    description: str
    span: Span
    fields: dict[str, Any]


#: The parser is shared between threads, so the builder cannot store the context.
parse_context: ContextVar[ParseContext] = ContextVar("reading")


def _make_span(first: Any, last: Any) -> Span:
    start: Any = first.start_pos if type(first) is Token else first.span.start
    end: Any = last.end_pos if type(last) is Token else last.span.end
    return Span(parse_context.get().source, start, end)


def _report_error(code: str, message: str, span: Span, help_text: str | None) -> None:
    parse_context.get().errors.append(Diagnostic(code, message, span, help_text))


def _parse_number(token: Token) -> float:
    if math.isfinite(value := float(token)):
        return value
    _report_error(
        "bad-number", "this number is too large", _make_span(token, token), "the limit is about 1e308"
    )
    return 1.0


def _parse_value(token: Token) -> float | str:
    return _parse_number(token) if token[0] in "0123456789+-." else unquote(token)


def _parse_modifier(token: Token | OperatorCall) -> str | OperatorCall:
    if isinstance(token, OperatorCall):
        return token
    return NOT if token.type == "NOT" else unquote(token)


def _build_clause(name: Token, tokens: Children, relaxed: Token | None) -> Clause:
    span, term = _make_span(name, relaxed or tokens[-1]), unquote(tokens[-1])
    if len(tokens) == 1 and relaxed is None:  # Fast path: skips the validation of unused fields.
        return Clause(variable=unquote(name), term=term, span=span)
    modifiers = tuple(map(_parse_modifier, tokens[:-1]))
    weight = None if relaxed is None else _parse_number(relaxed)
    is_quoted = bool(modifiers) and tokens[-1].startswith('"')
    return Clause(
        variable=unquote(name), term=term, modifiers=modifiers, relaxed=weight, is_quoted=is_quoted, span=span
    )


def _are_comma_separated(terms: Children) -> bool:
    """Return whether `terms` are two or more labels, with a comma between the first two."""
    if len(terms) < 2 or not all(isinstance(term, Token) and term.type == "LABEL" for term in terms):
        return False
    return "," in re.sub("#.*", "", parse_context.get().source.text[terms[0].end_pos : terms[1].start_pos])


def _build_arithmetic(children: Children) -> ArithmeticExpression:
    operators: Any = tuple(map(str, children[1::2]))
    return ArithmeticExpression(
        operators=operators, operands=tuple(children[::2]), span=_make_span(children[0], children[-1])
    )


class SyntaxTreeBuilder(Transformer[Token, Any]):
    """The transformer of `fuzzy.lark`.

    Lark calls each method by its rule name, with the rule's `children`.
    """

    def start(self, statements: Children) -> Children:
        return statements

    def header(self, children: Children) -> SystemHeader:
        keyword, name, *description = children
        text = unquote(description[0]) if description else None
        return SystemHeader(name=unquote(name), description=text, span=_make_span(keyword, children[-1]))

    def block(self, children: Children) -> BlockHeader:
        return BlockHeader(name=unquote(children[1]), span=_make_span(*children))

    def about(self, children: Children) -> AboutStatement:
        return AboutStatement(entries=tuple(children[1:]), span=_make_span(children[0], children[-1]))

    def named_value(self, children: Children) -> NamedValue:
        return NamedValue(
            name=unquote(children[0]), value=_parse_value(children[1]), span=_make_span(*children)
        )

    def use(self, children: Children) -> UseStatement:
        keyword, *settings, scope = children
        span = _make_span(keyword, scope or settings[-1])
        return UseStatement(settings=tuple(settings), scope=scope and unquote(scope), span=span)

    def setting(self, children: Children) -> UseSetting:
        return UseSetting(kind=unquote(children[0]), call=children[1], span=_make_span(*children))

    def operator_call(self, children: Children) -> OperatorCall:
        span = _make_span(children[0], children[-1])
        arguments = [child for child in children[1:-1] if isinstance(child, list)]
        options = tuple(child for child in children[1:-1] if isinstance(child, tuple))
        keywords = tuple(unquote(name) for name, _ in arguments if name)
        if not all(name for name, _ in arguments[len(arguments) - len(keywords) :]):
            _report_error(
                "bad-parameters", "a positional parameter follows a keyword parameter", span, "name it too"
            )
        parameters = tuple(_parse_number(value) for _, value in arguments)
        return OperatorCall(
            name=unquote(children[0]), parameters=parameters, keywords=keywords, options=options, span=span
        )

    def argument(self, children: Children) -> Children:
        return list(children)

    def option(self, children: Children) -> tuple[str, bool | str | None]:
        name, value = children
        return unquote(name), CONSTANTS.get(value.lower(), unquote(value))

    def variable(self, children: Children) -> Variable:
        keyword, name, *parts = children
        fields: dict[str, Any] = {}
        attributes = [part for part in parts if isinstance(part, VariableAttribute)]
        for attribute in attributes:
            if fields.keys() & attribute.fields.keys():
                _report_error(
                    "bad-declaration",
                    f"`{unquote(name)}` already has {attribute.description}",
                    attribute.span,
                    "keep one",
                )
            fields |= attribute.fields
        if "labels" in fields and fields.get("holds_previous") and fields["default"] is None:
            # In `DEFAULT PREVIOUS clipped`, a declared label takes precedence over the keyword.
            label = NameIndex(fields["labels"]).find("clipped")
            if label is not None and fields.pop("is_clipped", False):
                fields["default"] = label
        fields["terms"] = (*fields.get("terms", ()), *(part for part in parts if isinstance(part, Term)))
        span = _make_span(keyword, attributes[-1] if attributes else name)
        variable = Variable(role=keyword.type.lower(), name=unquote(name), span=span, **fields)
        if (shape_name := variable.even_shape) is not None and not variable.even_term_count:
            help_text = f"{TRANSFORMS.suggest(shape_name)} (a shape needs `TERMS a, b AS shape`)"
            _report_error(
                "bad-declaration",
                f"there is no `AS {shape_name}`",
                variable.find_token_span(shape_name, last=True) or span,
                help_text,
            )
        return variable

    def range_attribute(self, children: Children) -> VariableAttribute:
        return VariableAttribute(
            "a range", _make_span(*children), {"range": tuple(map(_parse_number, children))}
        )

    def unit(self, children: Children) -> VariableAttribute:
        return VariableAttribute("a `UNIT`", _make_span(*children), {"unit": unquote(children[1])})

    def labels(self, children: Children) -> VariableAttribute:
        return VariableAttribute(
            "labels", _make_span(children[0], children[-1]), {"labels": tuple(map(unquote, children[1:]))}
        )

    def terms_attribute(self, children: Children) -> VariableAttribute:
        terms = [Term(name=unquote(name), span=_make_span(name, name)) for name in children[1:]]
        return VariableAttribute(
            "`TERMS`", _make_span(children[0], children[-1]), {"terms": terms, "even_term_count": len(terms)}
        )

    def default(self, children: Children) -> VariableAttribute:
        return VariableAttribute("a `DEFAULT`", _make_span(*children), {"default": _parse_value(children[1])})

    def previous(self, children: Children) -> VariableAttribute:
        initial_value = _parse_value(children[1]) if len(children) > 1 else None
        return VariableAttribute(
            "a `DEFAULT`",
            _make_span(children[0], children[-1]),
            {"default": initial_value, "holds_previous": True},
        )

    def sentinels(self, children: Children) -> VariableAttribute:
        values = tuple(map(_parse_number, children[1:]))
        return VariableAttribute(
            "`MISSING` values", _make_span(children[0], children[-1]), {"sentinels": values}
        )

    def clipped(self, children: Children) -> VariableAttribute:
        return VariableAttribute("`CLIPPED`", _make_span(children[0], children[0]), {"is_clipped": True})

    def as_attribute(self, children: Children) -> VariableAttribute:
        """Build the attribute for `AS name`, which is a transform or else the shape of `TERMS`."""
        token = children[1]
        if transform := TRANSFORMS.find(token):
            return VariableAttribute("an `AS`", _make_span(*children), {"transform": transform})
        return VariableAttribute("a shape for `TERMS`", _make_span(*children), {"even_shape": unquote(token)})

    def formula_attribute(self, children: Children) -> VariableAttribute:
        return VariableAttribute("a formula", children[0].span, {"formula": children[0]})

    def term(self, children: Children) -> Term:
        name, shape, height_token = children
        height = 1.0 if height_token is None else _parse_number(height_token)
        return Term(
            name=unquote(name), shape=shape, height=height, span=_make_span(name, height_token or shape)
        )

    def formula_term(self, children: Children) -> Term:
        return Term(
            name=unquote(children[0]), formula=children[1], span=_make_span(children[0], children[-1])
        )

    def rule(self, children: Children) -> Rule:
        keyword, label, start_token, *parts, weight = children
        condition = parts.pop(0) if start_token.type == "IF" else None
        return Rule(
            condition=condition,
            conclusions=tuple(parts),
            weight=1.0 if weight is None else _parse_number(weight),
            label=label and unquote(label),
            span=_make_span(keyword or start_token, weight or parts[-1]),
        )

    def disjunction(self, children: Children) -> Or:
        return Or(operands=tuple(children), span=_make_span(children[0], children[-1]))

    def conjunction(self, children: Children) -> And:
        return And(operands=tuple(children), span=_make_span(children[0], children[-1]))

    def clause(self, children: Children) -> Clause:
        return _build_clause(children[0], children[1:-1], children[-1])

    def term_list(self, children: Children) -> Or | Not:
        """Build `x IS ONE OF a, b`. `ONE` and `OF` are lexed as labels, since a term may contain them."""
        name, *tokens = children
        span = _make_span(name, tokens[-1])
        is_negated = getattr(tokens[0], "type", None) == "NOT"
        keywords, terms = tokens[is_negated : is_negated + 2], tokens[is_negated + 2 :]
        # The grammar drops the commas, so a hedge before the first term shows only in the source text.
        if [str(keyword).upper() for keyword in keywords] != ["ONE", "OF"] or not _are_comma_separated(terms):
            help_text = (
                f"join conditions with `AND` or `OR`, or write `{name} IS ONE OF a, b` "
                "with double quotes around a term of several words"
            )
            _report_error("syntax", "unexpected `,` in this condition", span, help_text)
            return Or(operands=(), span=span)
        clauses = (
            Clause(variable=unquote(name), term=unquote(term), span=_make_span(name, term)) for term in terms
        )
        condition = Or(operands=tuple(clauses), is_term_list=True, span=span)
        return Not(operand=condition, span=span) if is_negated else condition

    def negated(self, children: Children) -> Not:
        return Not(operand=children[1], span=_make_span(*children))

    def grouped(self, children: Children) -> SyntaxNode:
        inner: SyntaxNode = children[0]
        return inner.copy_with(span=_make_span(*children))

    def conclusion(self, children: Children) -> Clause:
        clause, points = _build_clause(children[0], children[1:-1], None), children[-1]
        if points is None:
            return clause
        return clause.copy_with(points=_parse_number(points), span=_make_span(children[0], points))

    def compound_assignment(self, children: Children) -> Assignment:
        name, operator, formula = children
        return Assignment(
            variable=unquote(name), formula=formula, operator=operator.value, span=_make_span(name, formula)
        )

    def assignment(self, children: Children) -> Assignment:
        return Assignment(variable=unquote(children[0]), formula=children[1], span=_make_span(*children))

    def expectation(self, children: Children) -> ExpectStatement:
        inputs = tuple(child for child in children if isinstance(child, NamedValue))
        assertions = tuple(child for child in children if isinstance(child, OutputAssertion))
        return ExpectStatement(
            inputs=inputs, assertions=assertions, span=_make_span(children[0], children[-1])
        )

    def comparison(self, children: Children) -> OutputAssertion:
        name, operator, value = children
        return OutputAssertion(
            variable=unquote(name),
            comparison=operator.value,
            value=_parse_number(value),
            span=_make_span(name, value),
        )

    def equality(self, children: Children) -> OutputAssertion:
        name, value, tolerance_token = children
        tolerance, span = (
            None if tolerance_token is None else _parse_number(tolerance_token),
            _make_span(name, tolerance_token or value),
        )
        return OutputAssertion(
            variable=unquote(name), comparison="=", value=_parse_value(value), tolerance=tolerance, span=span
        )

    def term_assertion(self, children: Children) -> OutputAssertion:
        name, term = map(unquote, children)
        return OutputAssertion(variable=name, comparison="IS", value=term, span=_make_span(*children))

    def sum(self, children: Children) -> ArithmeticExpression:
        return _build_arithmetic(children)

    def product(self, children: Children) -> ArithmeticExpression:
        return _build_arithmetic(children)

    def power(self, children: Children) -> Formula:
        base: Formula = children[0]
        return _build_arithmetic([base, "^", children[1]]) if len(children) > 1 else base

    def signed(self, children: Children) -> Formula:
        operand: Formula = children[1]
        if children[0] == "+":
            return operand
        if isinstance(operand, NumberLiteral):
            return NumberLiteral(value=-operand.value, span=_make_span(*children))
        return UnaryMinus(operand=operand, span=_make_span(*children))

    def number(self, children: Children) -> NumberLiteral:
        return NumberLiteral(value=_parse_number(children[0]), span=_make_span(children[0], children[0]))

    def reference(self, children: Children) -> VariableReference:
        return VariableReference(name=unquote(children[0]), span=_make_span(children[0], children[0]))

    def call(self, children: Children) -> FunctionCall:
        span = _make_span(children[0], children[-1])
        return FunctionCall(function=unquote(children[0]), operands=tuple(children[1:-1]), span=span)

    def curve(self, children: Children) -> FunctionCall:
        call = self.call(children)
        if call.function.lower() != CURVE_FUNCTION:
            message = f"only `curve` takes points `position: value`, and `{call.function}` does not"
            _report_error("syntax", message, call.span, "separate its arguments with commas")
        return call
