"""Parse other tools' formulas into formula nodes."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import ClassVar

from lark import Token

from fuzzydsl.plugin_api import (
    ArithmeticExpression,
    FormatReport,
    Formula,
    FunctionCall,
    NumberLiteral,
    Span,
    UnaryMinus,
    VariableReference,
    make_error,
)
from fuzzydsl_builtin.formats.name_tables import ROUND_DIFFERENCE
from fuzzydsl_builtin.formats.reading.syntax import (
    Children,
    GrammarTransformer,
    check_depth,
    make_span,
    parse,
)
from fuzzydsl_builtin.formats.reading.text import parse_finite_number

#: The report of the current parse. The builders are shared between threads, so they cannot store it.
_report: ContextVar[FormatReport] = ContextVar("report")


def read_formula(span: Span, report: FormatReport, text: str | None = None) -> Formula:
    """Parse `span` with the precedence of fuzzylite. `text` replaces the source text, as in `parse`."""
    return _parse_formula(_FormulaBuilder, span, text, report)


def read_jfuzzylogic_formula(span: Span, report: FormatReport, text: str) -> Formula:
    """Parse `span` of `text` with the precedence of jFuzzyLogic, and warn if fuzzylite's differs on it."""
    formula = _parse_formula(_JFuzzyLogicFormulaBuilder, span, text, FormatReport())
    has_operator = any(operator in text[span.start : span.end] for operator in ("^", "**", "%"))
    if has_operator and formula != _parse_formula(_JFuzzyLogicFunctionBuilder, span, text, FormatReport()):
        message = (
            "this formula has jFuzzyLogic's precedence, which differs from fuzzylite's: `^` and `%` "
            "associate to the left and bind tighter than `*`, and a sign is part of its number"
        )
        report.warn("engines-differ", message, span, "add parentheses to specify the order")
    return formula


def _parse_formula(
    builder: type[GrammarTransformer], span: Span, text: str | None, report: FormatReport
) -> Formula:
    with _report.set(report):
        formula: Formula = parse(builder, span, text)
    return check_depth(formula, _get_operands)


def make_call(function: str, *operands: Formula, span: Span | None = None) -> FunctionCall:
    """Return the call of `function` on `operands`, located at `span`."""
    return FunctionCall(function=function, operands=operands, span=span)


def _make_binary(left: Formula, operator: str, right: Formula) -> ArithmeticExpression:
    return ArithmeticExpression.model_validate({"operators": (operator,), "operands": (left, right)})


def _to_boolean(value: Formula) -> Formula:
    return make_call("abs", make_call("sign", value))


def _negate_boolean(boolean: Formula) -> Formula:
    return _make_binary(NumberLiteral(value=1), "-", boolean)


def _make_greater_than(a: Formula, b: Formula) -> Formula:
    return make_call("max", make_call("sign", _make_binary(a, "-", b)), NumberLiteral(value=0))


def _is_boolean(formula: Formula) -> bool:
    """Return whether `formula` is a comparison, a logical operation or a literal, with the value 0 or 1."""
    match formula:
        case (
            NumberLiteral(value=0 | 1)
            | FunctionCall(function="abs", operands=(FunctionCall(function="sign"),))
        ):
            return True
        case FunctionCall(function="max", operands=(FunctionCall(function="sign"), NumberLiteral(value=0))):
            return True
        case ArithmeticExpression(operators=("-",), operands=(NumberLiteral(value=1), operand)):
            return _is_boolean(operand)
    return (
        isinstance(formula, FunctionCall)
        and formula.function in ("min", "max")
        and _are_boolean(formula.operands)
    )


def _are_boolean(operands: Iterable[Formula]) -> bool:
    return all(map(_is_boolean, operands))


def _warn_non_boolean(operator: Token, *operands: Formula) -> None:
    if not _are_boolean(check_depth(operand, _get_operands) for operand in operands):
        message = (
            f"`{operator}` treats every nonzero operand as true, as in pyfuzzylite 8; "
            "fuzzylite 6 treats only 1 as true"
        )
        help_text = "use a comparison as the operand, such as `neq(a, 0)`"
        _report.get().warn("engines-differ", message, make_span(operator), help_text)


#: fuzzylite's binary operations that are rewritten with other functions. A boolean is 1 or 0.
_BINARY_REWRITES: dict[str, Callable[[Formula, Formula], Formula]] = {
    "pow": lambda a, b: _make_binary(a, "^", b),
    "gt": _make_greater_than,
    "lt": lambda a, b: _make_greater_than(b, a),
    "ge": lambda a, b: _negate_boolean(_make_greater_than(b, a)),
    "le": lambda a, b: _negate_boolean(_make_greater_than(a, b)),
    "neq": lambda a, b: _to_boolean(_make_binary(a, "-", b)),
    "eq": lambda a, b: _negate_boolean(_to_boolean(_make_binary(a, "-", b))),
    "and": lambda a, b: make_call("min", _to_boolean(a), _to_boolean(b)),
    "or": lambda a, b: make_call("max", _to_boolean(a), _to_boolean(b)),
}


class _FormulaBuilder(GrammarTransformer):
    grammar = "arithmetic"
    terminal_descriptions = GrammarTransformer.terminal_descriptions | dict.fromkeys(
        ["PLUS_OR_MINUS", "TIMES_DIVIDE_OR_MODULO", "_POWER", "TILDE", "BANG", "AND", "OR"],
        "an operator such as `-`",
    )
    function_aliases: ClassVar[dict[str, str]] = {"fabs": "abs"}

    def logical(self, children: Children) -> Formula:
        left, keyword, right = children
        _warn_non_boolean(keyword, left, right)
        return _BINARY_REWRITES[keyword](left, right).copy_with(span=make_span(left, right))

    def sum(self, children: Children) -> Formula:
        operators, span = (
            tuple(operator[-1] for operator in children[1::2]),
            make_span(children[0], children[-1]),
        )
        return (
            ArithmeticExpression(operators=operators, operands=tuple(children[::2]), span=span)
            if operators
            else children[0]
        )

    def product(self, children: Children) -> Formula:
        factors = children[:1]
        for operator, operand in zip(children[1::2], children[2::2], strict=True):
            if operator == "%":
                message = (
                    "`%` has the sign of the dividend, as in fuzzylite 6; in pyfuzzylite 8, of the divisor"
                )
                _report.get().note("engines-differ", message, make_span(operator), "write `fmod(a, b)`")
                factors = [make_call("fmod", self.sum(factors), operand, span=make_span(factors[0], operand))]
            else:
                factors += [operator, operand]
        return self.sum(factors)

    def power(self, children: Children) -> Formula:
        return self.sum([children[0], "^", children[1]] if len(children) > 1 else children)

    def signed(self, children: Children) -> Formula:
        operand: Formula = children[1]
        if children[0].endswith("+"):
            return operand
        if isinstance(operand, NumberLiteral):
            return NumberLiteral(value=-operand.value, span=make_span(*children))
        return UnaryMinus(operand=operand, span=make_span(*children))

    def logical_not(self, children: Children) -> Formula:
        _warn_non_boolean(*children)
        return _negate_boolean(_to_boolean(children[1])).copy_with(span=make_span(*children))

    def number(self, children: Children) -> NumberLiteral:
        span = make_span(children[0])
        return NumberLiteral(value=parse_finite_number(span), span=span)

    def reference(self, children: Children) -> Formula:
        name, span = str(children[0]), make_span(children[0])
        return make_call("pi", span=span) if name == "pi" else VariableReference(name=name, span=span)

    def call(self, children: Children) -> Formula:
        name, operands, span = children[0].lower(), children[1:-1], make_span(children[0], children[-1])
        if FunctionCall(function=name).is_history_function:
            raise make_error("unknown-function", f"this format has no function `{name}`", span, "remove it")
        if name == "round":
            _report.get().warn("engines-differ", ROUND_DIFFERENCE, span, "write `floor(a + 0.5)`")
        if name in _BINARY_REWRITES and len(operands) == 2:
            return _BINARY_REWRITES[name](*operands).copy_with(span=span)
        return make_call(self.function_aliases.get(name, name), *operands, span=span)

    def grouped(self, children: Children) -> Formula:
        inner: Formula = children[0]
        return inner


class _JFuzzyLogicFunctionBuilder(_FormulaBuilder):
    """The function names of jFuzzyLogic, with the precedence of fuzzylite."""

    function_aliases: ClassVar[dict[str, str]] = {"ln": "log", "log": "log10"}


class _JFuzzyLogicFormulaBuilder(_JFuzzyLogicFunctionBuilder):
    start_rule = "jfl_sum"
    terminal_descriptions = _FormulaBuilder.terminal_descriptions | {
        "SIGNED_NUMBER": "a number",
        **dict.fromkeys(["TIMES_OR_SLASH", "PERCENT"], _FormulaBuilder.terminal_descriptions["_POWER"]),
    }


def _get_operands(formula: Formula) -> tuple[Formula, ...]:
    return (formula.operand,) if isinstance(formula, UnaryMinus) else getattr(formula, "operands", ())
