"""Evaluation of the columns that hints define: `LET` formulas, target transforms and firing strengths."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fuzzydsl import defaults
from fuzzydsl.arrays import Array
from fuzzydsl.engine import Evaluator, ExecutionMode, RuleStrength, VariableValue, compile_queries
from fuzzydsl.model.formulas import (
    HISTORY_FUNCTIONS,
    Formula,
    FunctionCall,
    NumberLiteral,
    VariableReference,
    get_operands,
    iter_references,
)
from fuzzydsl.model.nodes import OperatorCall
from fuzzydsl.model.rulebase import RuleBase, Statement
from fuzzydsl.model.rules import Condition, Rule
from fuzzydsl.model.settings import override_settings
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable
from fuzzydsl.plugins.registry import Registry


def evaluate_formulas(
    formulas: Mapping[str, Formula], columns: Mapping[str, Array], registry: Registry
) -> dict[str, Array]:
    """Return the values of `formulas`, which read `columns` and each other, with NaN where undefined.

    `registry` supplies the functions.
    """
    if not formulas:
        return {}
    statements = [Variable(role="let", name=name, formula=formula) for name, formula in formulas.items()]
    input_names = {
        reference.name for formula in formulas.values() for reference, _ in iter_references(formula)
    } - set(formulas)
    statements += [Variable(role="input", name=name) for name in sorted(input_names)]
    values = evaluate_variables(
        ResolvedRuleBase(RuleBase(statements=tuple(statements)), registry), formulas, columns
    )
    return {name: np.where(np.isfinite(column), column, np.nan) for name, column in values.items()}


def evaluate_variables(
    structure: ResolvedRuleBase, names: Iterable[str], columns: Mapping[str, Array]
) -> dict[str, Array]:
    """Return the variables `names` of `structure`, evaluated on `columns`. A label is its index."""
    return compile_variables(structure, names).evaluate_columns(columns)


def compile_variables(structure: ResolvedRuleBase, names: Iterable[str]) -> Evaluator:
    """Return an evaluator of the variables `names` of `structure`, bit-identical in every process."""
    return compile_queries(
        structure, {name: VariableValue(name) for name in names}, ExecutionMode.REPRODUCIBLE
    )


def compute_firing_strengths(
    conditions: Sequence[Condition | None],
    variables: Iterable[Variable],
    columns: Mapping[str, Array],
    registry: Registry,
) -> list[Array]:
    """Return the (row_count,) firing strength of each of `conditions` under the hint operators.

    `variables` declares the variables that they test, `columns` has their values, and `registry` supplies the
    operators.
    """
    statements: list[Statement] = [variable.copy_with(role="input", formula=None) for variable in variables]
    statements += [Rule(condition=condition, conclusions=()) for condition in conditions]
    operators = {kind: OperatorCall(name=name) for kind, name in defaults.HINT_OPERATORS.items()}
    structure = ResolvedRuleBase(
        override_settings(RuleBase(statements=tuple(statements)), operators), registry
    )
    queries = [RuleStrength(index) for index in range(len(conditions))]
    return list(
        compile_queries(structure, queries, ExecutionMode.REPRODUCIBLE).evaluate_columns(columns).values()
    )


def list_variable_formulas(variable: Variable) -> list[Formula]:
    """Return the formula of `variable` and the formulas of its terms."""
    return [formula for formula in [variable.formula, *(term.formula for term in variable.terms)] if formula]


def make_transform_formula(target: Variable) -> Formula:
    """Return the formula for `target` after its `AS`, which is the value that its rules conclude."""
    reference = VariableReference(name=target.name)
    return FunctionCall(function=target.transform, operands=(reference,)) if target.transform else reference


def get_max_lag(formula: Formula, variables: Mapping[str, Variable]) -> int:
    """Return the total lag of `formula` in rows, following references through `variables`."""
    if isinstance(formula, VariableReference):
        definition = variables[formula.name].formula
        # Without its formula, a variable ends the recursion on a cycle that passes through a lag.
        visited = {formula.name: variables[formula.name].copy_with(formula=None)}
        return get_max_lag(definition, {**variables, **visited}) if definition else 0
    operand_lag = max((get_max_lag(operand, variables) for operand in get_operands(formula)), default=0)
    if isinstance(formula, FunctionCall) and formula.function in HISTORY_FUNCTIONS:
        lag_operand = formula.operands[-1]
        return operand_lag + (
            int(lag_operand.value)
            if isinstance(lag_operand, NumberLiteral) and len(formula.operands) > 1
            else 1
        )
    return operand_lag
