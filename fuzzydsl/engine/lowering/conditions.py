"""Lowering of the degrees of terms and the firing strengths of rules."""

from functools import partial, reduce

import numpy as np

from fuzzydsl.engine.ir import MemorySlice, Register
from fuzzydsl.engine.kernels import elementwise
from fuzzydsl.engine.lowering.context import LoweringContext
from fuzzydsl.engine.lowering.operator_properties import is_equivalent
from fuzzydsl.model.rules import NOT, And, Clause, Condition, Modifiers, Not, get_conjuncts
from fuzzydsl.model.structure import ConsequentRef


class ConditionLowering:
    """The lowering of rule antecedents in `context`."""

    def __init__(self, context: LoweringContext) -> None:
        self.context, self.builder, self.structure = context, context.builder, context.structure
        self._degrees: dict[tuple[str, str, Modifiers], Register] = {}
        self._parameters: dict[tuple[str, str], MemorySlice] = {}

    def get_shape_parameters(self, variable: str, term: str) -> MemorySlice:
        """Return the memory slice of the shape parameters of `term` of `variable`, allocated on first use."""
        if (variable, term) not in self._parameters:
            values = self.structure.get_shape(variable, term).parameters
            addresses = [("shape", variable, term, index) for index in range(len(values))]
            self._parameters[variable, term] = self.context.allocate_parameters(values, addresses)
        return self._parameters[variable, term]

    def lower_degree(self, variable: str, term: str, modifiers: Modifiers = ()) -> Register:
        """Return the register of the degree of `variable IS modifiers term`."""
        key = (variable, term, modifiers)
        if key not in self._degrees:
            degree = (
                self.lower_degree(variable, term) if modifiers else self._lower_membership(variable, term)
            )
            self._degrees[key] = self._apply_modifiers(modifiers, degree)
        return self._degrees[key]

    def _apply_modifiers(self, modifiers: Modifiers, degree: Register) -> Register:
        for operator, parameters in self.structure.get_hedges(modifiers):
            degree = self.builder.apply(
                operator.function, degree, parameters=self.builder.intern_constants(*parameters)
            )
        return degree

    def lower_strength(self, rule_index: int, block: str | None) -> Register:
        """Return the register of the weighted strength of rule `rule_index`, under the norms of `block`."""
        rule, tnorm, strength = (
            self.structure.rules[rule_index],
            self.structure.get_operator("tnorm", block),
            None,
        )
        for index, conjunct in enumerate(get_conjuncts(rule.condition)):
            strength = self.context.apply_norm(
                tnorm, strength, self._lower_conjunct(conjunct, rule_index, index, block)
            )
        strength = strength or self.context.lower_constant(1.0)
        weight = self._allocate_weight(rule_index)
        return (
            strength if weight is None else self.builder.apply(elementwise.scale, strength, parameters=weight)
        )

    def lower_max_strength(self, name: str) -> Register:
        """Return the register of the largest strength of the rules that conclude `name`, or of 0."""
        strengths = (
            self.lower_strength(consequent.rule_index, consequent.block)
            for consequent in self.structure.consequents.get(name, [])
        )
        return reduce(partial(self.builder.apply, np.maximum), strengths, self.context.lower_constant(0.0))

    def lower_log_strength(self, consequent: ConsequentRef) -> Register:
        """Return the register of the log strength of the rule of `consequent`.

        It does not underflow if the t-norm is the product or the minimum.
        """
        tnorm, total = self.structure.get_operator("tnorm", consequent.block), None
        is_product = is_equivalent(tnorm, np.multiply)
        if consequent.rule.condition is None or not (is_product or is_equivalent(tnorm, np.minimum)):
            return self.builder.apply(np.log, self.lower_strength(consequent.rule_index, consequent.block))
        for index, conjunct in enumerate(get_conjuncts(consequent.rule.condition)):
            logarithm = self._lower_log_membership(conjunct) or self.builder.apply(
                np.log, self._lower_conjunct(conjunct, consequent.rule_index, index, consequent.block)
            )
            if total and is_product:
                total = self.builder.apply(elementwise.add, total, logarithm)
            else:
                total = self.context.apply_norm(tnorm, total, logarithm)
        assert total
        weight = self._allocate_weight(consequent.rule_index)
        return (
            total
            if weight is None
            else self.builder.apply(elementwise.add_logarithm, total, parameters=weight)
        )

    def has_logarithm(self, variable: str, term: str) -> bool:
        """Return whether `term` of `variable` has a log-space form for degrees that underflow to 0."""
        if self.structure.variables[variable].labels or variable in self.context.activations:
            return False
        if variable in self.structure.missing_tests:
            return False
        shape = self.structure.get_shape(variable, term)
        return shape.height == 1 and shape.operator.facts.logarithm is not None

    def _lower_membership(self, variable: str, term: str) -> Register:
        if variable in self.context.activations:
            return self.context.activations[variable].get(term) or self.context.lower_constant(0.0)
        if self.structure.is_missing_test(variable, term):
            return self.builder.apply(elementwise.is_missing, self.context.raw_values[variable])
        position = self.context.registers[variable].position
        if labels := self.structure.variables[variable].labels:
            return self.builder.apply(
                elementwise.is_label, position, parameters=self.builder.intern_constants(labels.index(term))
            )
        shape = self.structure.get_shape(variable, term)
        degree = self.builder.apply(
            shape.operator.function, position, parameters=self.get_shape_parameters(variable, term)
        )
        if variable in self.structure.missing_tests:  # A missing value belongs to no term.
            degree = self.builder.apply(
                elementwise.select_if_known, degree, position, parameters=self.builder.intern_constants(0.0)
            )
        if shape.height == 1:
            return degree
        return self.builder.apply(
            elementwise.scale, degree, parameters=self.builder.intern_constants(shape.height)
        )

    def _lower_log_membership(self, conjunct: Condition) -> Register | None:
        if not isinstance(conjunct, Clause) or conjunct.modifiers or conjunct.relaxed is not None:
            return None
        if not self.has_logarithm(conjunct.variable, conjunct.term):
            return None
        logarithm = self.structure.get_shape(conjunct.variable, conjunct.term).operator.facts.logarithm
        assert logarithm
        position = self.context.registers[conjunct.variable].position
        return self.builder.apply(
            logarithm, position, parameters=self.get_shape_parameters(conjunct.variable, conjunct.term)
        )

    def _allocate_weight(self, rule_index: int) -> MemorySlice | None:
        weight, address = self.structure.rules[rule_index].weight, ("weight", rule_index)
        return (
            self.context.allocate_parameters([weight], [address])
            if weight != 1 or address in self.context.free_addresses
            else None
        )

    def _lower_conjunct(
        self, conjunct: Condition, rule_index: int, index: int, block: str | None
    ) -> Register:
        degree = self._lower_condition(conjunct, block)
        if not isinstance(conjunct, Clause) or conjunct.relaxed is None:
            return degree
        weight = self.context.lower_constant(conjunct.relaxed, ("relaxed", rule_index, index))
        return self.context.apply_norm(self.structure.get_operator("snorm", block), weight, degree)

    def _lower_condition(self, condition: Condition, block: str | None) -> Register:
        if isinstance(condition, Clause):
            return self.lower_degree(condition.variable, condition.term, condition.modifiers)
        if isinstance(condition, Not):
            return self._apply_modifiers((NOT,), self._lower_condition(condition.operand, block))
        norm, degree = (
            self.structure.get_operator("tnorm" if isinstance(condition, And) else "snorm", block),
            None,
        )
        for operand in condition.operands:
            degree = self.context.apply_norm(norm, degree, self._lower_condition(operand, block))
        assert degree
        return degree
