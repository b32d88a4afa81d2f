"""Lowering of formulas and their lags."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from fuzzydsl.engine.ir import MemorySlice, Register
from fuzzydsl.engine.kernels import elementwise, history
from fuzzydsl.engine.lowering.context import LoweringContext
from fuzzydsl.model.curves import get_curve_points
from fuzzydsl.model.formulas import (
    HISTORY_FUNCTIONS,
    ArithmeticExpression,
    Formula,
    FunctionCall,
    NumberLiteral,
    UnaryMinus,
    VariableReference,
    iter_references,
)
from fuzzydsl.model.parameters import ParameterAddress

ARITHMETIC_OPERATORS = {
    "+": elementwise.add,
    "-": elementwise.subtract,
    "*": elementwise.multiply,
    "/": elementwise.divide,
    "^": elementwise.raise_to_power,
}
#: How each history function other than `lag` combines the current value with the earlier one.
LAG_COMPARISONS = {"change": elementwise.subtract, "growth": elementwise.compute_growth_rate}
SCALED_OPERATORS = {"+": elementwise.add_scaled, "-": elementwise.subtract_scaled}


class ScaledOperand(NamedTuple):
    """The two factors of `constant * operand`, which is the most common term in consequents."""

    factor: tuple[float, ParameterAddress]
    operand: Register


class FormulaLowering:
    """The lowering of formulas in `context`.

    The lag of a concluded variable is its observed value in the table, or the rules' result if that is
    missing.
    """

    def __init__(self, context: LoweringContext) -> None:
        self.context, self.builder, self.structure = context, context.builder, context.structure
        #: The source registers for the observed values of concluded variables.
        self.observed_registers: dict[str, Register] = {}
        #: The lag registers that formulas have read since this was last cleared.
        self.used_lags: dict[Register, None] = {}
        self._lag_registers: dict[tuple[Formula, int], Register] = {}
        self._pending_updates: list[tuple[Formula, MemorySlice, int]] = []

    def lower(self, formula: Formula, address: ParameterAddress = (), is_history: bool = False) -> Register:
        """Return the register of `formula`, whose constants have addresses under `address`.

        With `is_history`, the value is stored for later rows, and observed values take precedence over
        results.
        """
        match formula:
            case NumberLiteral():
                return self.context.lower_constant(formula.value, address)
            case VariableReference():
                return (
                    self._lower_observed(formula.name)
                    if is_history
                    else self.context.registers[formula.name].value
                )
            case UnaryMinus():
                return self.builder.apply(np.negative, self.lower(formula.operand, (*address, 0), is_history))
            case ArithmeticExpression():
                return self._lower_arithmetic(formula, address, is_history)
            case FunctionCall() if formula.function in HISTORY_FUNCTIONS:
                return self._lower_history_call(formula, is_history)
            case FunctionCall(is_curve=True):
                return self._lower_curve(formula, address, is_history)
        function = self.structure.registry["function"][formula.function].function
        operands = [
            self.lower(operand, (*address, i), is_history) for i, operand in enumerate(formula.operands)
        ]
        if len(operands) > 2:
            return reduce(lambda a, b: self.builder.apply(function, a, b), operands)
        return self.builder.apply(function, *operands)

    def lower_lag(self, formula: Formula, lag: int) -> Register:
        """Return the register of the value of `formula`, `lag` rows earlier."""
        if (formula, lag) not in self._lag_registers:
            is_recurrent = self._has_concluded_dependency(formula)
            self.builder.is_recurrent |= is_recurrent
            out, ring_buffer = Register(), self.builder.allocate_state([0.0, *[np.nan] * lag])
            # A recurrent block has one row, so every lag is read from the ring buffer.
            self.builder.call(
                history.read_lag, out, out if is_recurrent else self.lower(formula), ring_buffer, lag
            )
            self._lag_registers[formula, lag] = out
            self._pending_updates.append((formula, ring_buffer, lag))
        self.used_lags[self._lag_registers[formula, lag]] = None
        return self._lag_registers[formula, lag]

    def lower_lag_updates(self) -> None:
        """Append the updates of the ring buffers. Call it after all variables are lowered."""
        updates = []
        for formula, ring_buffer, lag in self._pending_updates:  # Nested lags extend the list.
            updates.append((self.lower(formula, is_history=True), ring_buffer, lag))
        for arguments in updates:
            self.builder.call(history.update_ring_buffer, *arguments)

    def _lower_curve(self, curve: FunctionCall, address: ParameterAddress, is_history: bool) -> Register:
        """Lower `curve` as a sum of hat functions, so that it is linear in its tunable values."""
        positions, values = get_curve_points(curve)
        apply, intern_constants = self.builder.apply, self.builder.intern_constants
        argument = self.lower(curve.operands[0], (*address, 0), is_history)
        argument = apply(
            elementwise.clamp, argument, parameters=intern_constants(positions[0], positions[-1])
        )
        # The outer feet lie beyond the clamped argument, so their distance has no effect.
        knots = [2 * positions[0] - positions[-1], *positions, 2 * positions[-1] - positions[0]]
        result = self.context.lower_constant(0.0)
        for index, value in enumerate(values):
            hat = apply(
                elementwise.evaluate_hat, argument, parameters=intern_constants(*knots[index : index + 3])
            )
            coefficient = self._allocate_coefficients([(value, (*address, 2 * index + 2))])
            result = apply(elementwise.add_scaled, result, hat, parameters=coefficient)
        return result

    def _lower_arithmetic(
        self, formula: ArithmeticExpression, address: ParameterAddress, is_history: bool
    ) -> Register:
        if scaled := self._match_scaled(formula, address, is_history):
            return self.builder.apply(
                elementwise.scale, scaled.operand, parameters=self._allocate_coefficients([scaled.factor])
            )
        result, consumed_count = self._lower_linear_prefix(formula, address, is_history)
        for i, operand in enumerate(formula.operands[consumed_count:], consumed_count):
            sign = formula.operators[i - 1]
            if sign in SCALED_OPERATORS and (
                scaled := self._match_scaled(operand, (*address, i), is_history)
            ):
                result = self.builder.apply(
                    SCALED_OPERATORS[sign],
                    result,
                    scaled.operand,
                    parameters=self._allocate_coefficients([scaled.factor]),
                )
            else:
                result = self.builder.apply(
                    ARITHMETIC_OPERATORS[sign], result, self.lower(operand, (*address, i), is_history)
                )
        return result

    def _lower_linear_prefix(
        self, formula: ArithmeticExpression, address: ParameterAddress, is_history: bool
    ) -> tuple[Register, int]:
        """Lower the first operand, or the longest prefix of `a + b * x + c * y`. Return it and its length."""
        first, factors, operands = formula.operands[0], [], []
        for i, (sign, operand) in enumerate(
            zip(formula.operators[:2], formula.operands[1:], strict=False), 1
        ):
            scaled = (
                isinstance(first, NumberLiteral)
                and sign in SCALED_OPERATORS
                and self._match_scaled(operand, (*address, i), is_history)
            )
            if not scaled or (sign == "-" and scaled.factor[1] in self.context.free_addresses):
                break
            factors.append(scaled.factor if sign == "+" else (-scaled.factor[0], ()))
            operands.append(scaled.operand)
        if not isinstance(first, NumberLiteral) or not operands:
            return self.lower(first, (*address, 0), is_history), 1
        parameters = self._allocate_coefficients([(first.value, (*address, 0)), *factors])
        return self.builder.apply(
            (elementwise.evaluate_linear, elementwise.evaluate_linear2)[len(operands) - 1],
            *operands,
            parameters=parameters,
        ), 1 + len(operands)

    def _match_scaled(
        self, formula: Formula, address: ParameterAddress, is_history: bool
    ) -> ScaledOperand | None:
        if not isinstance(formula, ArithmeticExpression) or formula.operators != ("*",):
            return None
        factor, operand = formula.operands
        if not isinstance(factor, NumberLiteral):
            return None
        return ScaledOperand((factor.value, (*address, 0)), self.lower(operand, (*address, 1), is_history))

    def _allocate_coefficients(self, coefficients: list[tuple[float, ParameterAddress]]) -> MemorySlice:
        return self.context.allocate_parameters(*zip(*coefficients, strict=True))

    def _lower_history_call(self, call: FunctionCall, is_history: bool) -> Register:
        operand, *rest = call.operands
        previous = self.lower_lag(
            operand, int(rest[0].value) if rest and isinstance(rest[0], NumberLiteral) else 1
        )
        if call.function == "lag":
            return previous
        return self.builder.apply(
            LAG_COMPARISONS[call.function], self.lower(operand, is_history=is_history), previous
        )

    def _lower_observed(self, name: str) -> Register:
        variable, value = self.structure.variables[name], self.context.registers[name].value
        if variable.is_concluded:
            observed = self.context.mask_sentinels(
                variable, self.observed_registers.setdefault(name, Register())
            )
            return self.builder.apply(elementwise.fill_missing, observed, value)
        if variable.formula and self._has_concluded_dependency(variable.formula):
            return self.builder.apply(
                elementwise.fill_missing, self.lower(variable.formula, is_history=True), value
            )
        return value

    def _has_concluded_dependency(self, formula: Formula) -> bool:
        return any(
            reference.name in self.structure.downstream_names for reference, _ in iter_references(formula)
        )
