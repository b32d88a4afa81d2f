"""Remove the history from a rule base, so that the rows of a plot's grid are evaluated independently."""

from functools import lru_cache

from fuzzydsl.language.printer import print_formula
from fuzzydsl.model.formulas import HISTORY_FUNCTIONS, Formula, FunctionCall, VariableReference, uses_history
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.transform import transform_nodes
from fuzzydsl.model.variables import Variable


@lru_cache(maxsize=4)
def make_stateless(structure: ResolvedRuleBase) -> ResolvedRuleBase:
    """Return `structure` with an input for each value read from earlier rows, and no held values.

    An output `AS change` or `AS growth` gives that change or growth itself.
    """
    formulas = (formula for name in structure.variables for formula in structure.iter_formulas(name))
    variables = structure.variables
    if not any(map(uses_history, formulas)) and not any(
        variable.holds_previous or is_relative(variable) for variable in variables.values()
    ):
        return structure
    added_inputs: dict[str, Variable] = {}

    def replace_history_call(call: FunctionCall) -> Formula:
        if call.function not in HISTORY_FUNCTIONS:
            return call
        name, operand = print_formula(call), call.operands[0]
        lagged = (
            variables[operand.name]
            if call.function == "lag" and isinstance(operand, VariableReference)
            else None
        )
        limits = lagged.range if lagged and not lagged.transform else None
        if name not in variables:
            added_inputs[name] = Variable(
                role="input", name=name, range=limits, unit=lagged.unit if lagged else None
            )
        return VariableReference(name=name)

    base = transform_nodes(structure.base, Variable, _remove_variable_history)
    base = transform_nodes(base, FunctionCall, replace_history_call)
    return ResolvedRuleBase(
        base.copy_with(statements=(*base.statements, *added_inputs.values())), structure.registry
    )


def is_relative(variable: Variable) -> bool:
    """Return whether the rules of `variable` conclude its difference from the previous row."""
    return variable.transform in ("change", "growth")


def _remove_variable_history(variable: Variable) -> Variable:
    if uses_history(variable.formula):
        return variable.to_input()
    return variable.copy_with(
        holds_previous=False,
        default=None if variable.holds_previous else variable.default,
        transform=None if is_relative(variable) else variable.transform,
    )
