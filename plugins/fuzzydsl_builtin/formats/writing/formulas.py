"""Print formulas in the syntax of the other tools."""

import math
from collections.abc import Mapping
from functools import reduce

import numpy as np

from fuzzydsl.plugin_api import (
    ArithmeticExpression,
    Formula,
    FunctionCall,
    NumberLiteral,
    UnaryMinus,
    VariableReference,
)
from fuzzydsl_builtin.formats.linear import to_linear_form
from fuzzydsl_builtin.formats.name_tables import ROUND_DIFFERENCE
from fuzzydsl_builtin.formats.writing.context import ExportContext


def extract_linear_coefficients(export: ExportContext, formula: Formula) -> list[float] | None:
    """Return the coefficient in `formula` of each input of `export`, and then the constant.

    The result is None unless `formula` is linear in the inputs.
    """
    linear_form, inputs = to_linear_form(formula), [variable.name for variable in export.inputs]
    if linear_form is None or not linear_form.coefficients.keys() <= set(inputs):
        return None
    return [*(linear_form.coefficients.get(name, 0.0) for name in inputs), linear_form.intercept]


def print_formula(
    export: ExportContext, root: Formula, names: Mapping[str, str], functions: Mapping[str, str]
) -> str:
    """Return `root` as text, translated with the variable `names` and `functions` of `export`'s format.

    Numbers have no exponent and there is no unary minus, because fuzzylite misparses both.
    """

    def format_operand(formula: Formula) -> str:
        is_atomic = isinstance(formula, VariableReference | FunctionCall) or (
            isinstance(formula, NumberLiteral) and formula.value >= 0
        )
        return format_node(formula) if is_atomic else f"({format_node(formula)})"

    def format_node(formula: Formula) -> str:
        match formula:
            case NumberLiteral():
                return "0 - " * (formula.value < 0) + np.format_float_positional(abs(formula.value), trim="-")
            case VariableReference():
                return names[formula.name]
            case UnaryMinus():
                return f"0 - {format_operand(formula.operand)}"
            case ArithmeticExpression():
                first, *rest = map(format_operand, formula.operands)
                return first + "".join(
                    f" {operator} {part}" for operator, part in zip(formula.operators, rest, strict=True)
                )
            case FunctionCall(function="pi"):
                return repr(math.pi)
        if formula.function not in functions:
            raise export.make_unsupported_error(f"the function `{formula.function}`", formula.span)
        name = functions[formula.function]
        if name == "%":
            return f"({' % '.join(map(format_operand, formula.operands))})"
        if name == "round":
            export.report.warn("engines-differ", ROUND_DIFFERENCE, formula.span, "write `floor(a + 0.5)`")
        arguments = list(map(format_node, formula.operands))
        return (
            f"{name}({arguments[0]})"
            if len(arguments) == 1
            else reduce(lambda a, b: f"{name}({a}, {b})", arguments)
        )

    return format_node(root)
