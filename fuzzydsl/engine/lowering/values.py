"""Outputs whose rules each propose a value: singleton, Sugeno and Tsukamoto systems."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from fuzzydsl.engine import tabulation
from fuzzydsl.engine.ir import MEMORY_BASE, MemorySlice, Register
from fuzzydsl.engine.kernel_types import OperatorKernel
from fuzzydsl.engine.kernels import elementwise, moments, points, underflow
from fuzzydsl.engine.lowering.conditions import ConditionLowering
from fuzzydsl.engine.lowering.formulas import FormulaLowering
from fuzzydsl.engine.lowering.grids import split_grids
from fuzzydsl.engine.lowering.operator_properties import is_equivalent, is_scale_invariant
from fuzzydsl.engine.lowering.sets import add_set_table
from fuzzydsl.model.formulas import NumberLiteral
from fuzzydsl.model.parameters import ParameterAddress
from fuzzydsl.model.rules import Clause, Modifiers, is_subtraction, iter_clauses
from fuzzydsl.model.structure import ConsequentRef


class ValueLowering:
    """The lowering of the values that rules propose for one output."""

    def __init__(
        self,
        conditions: ConditionLowering,
        formulas: FormulaLowering,
        name: str,
        consequents: Sequence[ConsequentRef] | None = None,
    ) -> None:
        """Lower the `consequents` of the variable `name`, or all of them by default."""
        self.conditions, self.formulas, self.name = conditions, formulas, name
        self.context, self.builder, self.structure = (
            conditions.context,
            conditions.builder,
            conditions.structure,
        )
        self.consequents = self.structure.consequents[name] if consequents is None else consequents
        self.defuzzifier = self.structure.get_operator("defuzzifier", name)
        self.aggregation = self.structure.get_operator("aggregation", name)
        # A rule's point on a monotone set depends on its own strength, so such rules are never merged.
        is_inverted = (
            self.structure.get_consequent_kind(name) == "sets" and self.defuzzifier.operator.facts.inverts
        )
        self.has_merged_terms = not is_inverted and not is_equivalent(self.aggregation, np.add)
        self._inverse_tables: dict[tuple[str, Modifiers], MemorySlice] = {}

    def lower(self) -> tuple[Register, Register]:
        """Return the result, and a register that is positive where a rule fires."""
        formula = self.defuzzifier.operator.facts.moments
        if formula is None:
            return self._lower_pointwise()
        total, moment = self._lower_weighted_sums()
        if is_scale_invariant(formula):
            self._lower_log_space_fallback(total, moment)
        return self.builder.apply(formula, total, moment), total

    def group_consequents(
        self, consequents: Sequence[ConsequentRef] | None = None
    ) -> Iterator[list[ConsequentRef]]:
        """Return `consequents` in groups: one for each term if aggregation merges them, or else one each."""
        merged: dict[object, list[ConsequentRef]] = {}
        for consequent in self.consequents if consequents is None else consequents:
            is_merged = self.has_merged_terms and isinstance(consequent.conclusion, Clause)
            merged.setdefault(consequent.conclusion.term if is_merged else id(consequent), []).append(  # type: ignore[union-attr]
                consequent
            )
        return iter(merged.values())

    def lower_group_strength(self, group: Sequence[ConsequentRef]) -> Register:
        """Return the register of the aggregated strength of the consequents in `group`."""
        strength = None
        for consequent in group:
            strength = self.context.apply_norm(
                self.aggregation,
                strength,
                self.conditions.lower_strength(consequent.rule_index, consequent.block),
            )
        assert strength
        return strength

    def lower_proposal(self, consequent: ConsequentRef) -> Register:
        """Return the register of the value that `consequent` proposes."""
        if constant := self._find_constant(consequent):
            return self.context.lower_constant(*constant)
        if formula := self.structure.get_conclusion_formula(consequent.conclusion):
            value = self.formulas.lower(formula, self._get_address(consequent))
            if not is_subtraction(consequent.conclusion):
                return value
            return self.builder.apply(
                elementwise.scale, value, parameters=self.builder.intern_constants(-1.0)
            )
        assert isinstance(consequent.conclusion, Clause)
        return self._lower_inverse(consequent.conclusion, self.lower_group_strength([consequent]))

    def _lower_weighted_sums(self) -> tuple[Register, Register]:
        total, moment = self.context.make_accumulator(), self.context.make_accumulator()
        grids, remaining = split_grids(
            self.conditions,
            self.consequents,
            lambda candidate: not self.has_merged_terms and bool(self._find_constant(candidate)),
        )
        for grid in grids:
            constants = [
                (consequent and self._find_constant(consequent)) or (0.0, None) for consequent in grid.cells
            ]
            grid.lower(
                self.conditions,
                [total, moment],
                self.context.allocate_parameters(*zip(*constants, strict=True)),
            )
        for group in self.group_consequents(remaining):
            strength = self.lower_group_strength(group)
            constant = self._find_constant(group[0])
            if self.context.has_rule_grids and not constant:
                self.builder.call(
                    points.add_weighted_value, total, moment, strength, self.lower_proposal(group[0])
                )
                continue
            total = self.builder.apply_unshared(elementwise.add, total, strength)
            if constant:
                value = self.context.allocate_parameters([constant[0]], [constant[1]])
                moment = self.builder.apply_unshared(
                    elementwise.add_scaled, moment, strength, parameters=value
                )
            else:
                weighted_value = self.builder.apply(
                    elementwise.multiply_if_fired, strength, self.lower_proposal(group[0])
                )
                moment = self.builder.apply_unshared(elementwise.add, moment, weighted_value)
        return total, moment

    def _lower_log_space_fallback(self, total: Register, moment: Register) -> None:
        """Recompute `total` and `moment` in log space, in the rows where they underflow."""
        if self.has_merged_terms and not is_equivalent(self.aggregation, np.maximum):
            return
        rule_terms = [
            [
                (clause.variable, clause.term, clause.modifiers)
                for clause in iter_clauses(candidate.rule.condition)
            ]
            for candidate in self.consequents
        ]
        hedged_terms = list(dict.fromkeys(hedged_term for rule in rule_terms for hedged_term in rule))
        if not hedged_terms:
            return
        # Without long tails or many conjuncts, only an input within rounding of a support's end underflows,
        # which an optimiser can ignore.
        has_log_form = any(self.conditions.has_logarithm(*hedged_term[:2]) for hedged_term in hedged_terms)
        if self.context.tolerance_factor > 1 and not has_log_form and max(map(len, rule_terms)) < 16:
            return
        max_degree = (1e20 * underflow.UNDERFLOW_THRESHOLD) ** (1 / max(map(len, rule_terms)))
        bounds = [
            bound
            for key in hedged_terms
            for bound in (-1.0 if self.conditions.has_logarithm(*key[:2]) else 0.0, max_degree)
        ]
        degrees = [self.conditions.lower_degree(*hedged_term) for hedged_term in hedged_terms]
        with self.builder.open_guarded_section(
            underflow.has_underflow,
            total,
            MEMORY_BASE,
            degrees,
            self.builder.intern_constants(*bounds),
            len(hedged_terms),
        ):
            max_logarithm = Register()
            self.builder.call(underflow.reset_underflowed_sums, max_logarithm, total, moment)
            for group in self.group_consequents():
                logarithm = None
                for consequent in group:
                    logarithm = self.context.apply_norm(
                        self.aggregation, logarithm, self.conditions.lower_log_strength(consequent)
                    )
                self.builder.call(
                    underflow.add_in_log_space,
                    max_logarithm,
                    total,
                    moment,
                    logarithm,
                    self.lower_proposal(group[0]),
                )

    def _lower_pointwise(self) -> tuple[Register, Register]:
        groups, out, support = list(self.group_consequents()), Register(), Register()
        operator, parameters = self.defuzzifier
        self.builder.call(
            points.defuzzify_values,
            out,
            support,
            MEMORY_BASE,
            len(groups),
            [
                register
                for group in groups
                for register in (self.lower_group_strength(group), self.lower_proposal(group[0]))
            ],
            OperatorKernel(operator.function, 2, len(parameters), is_reduction=True),
            self.builder.intern_constants(*parameters),
            int(operator.facts.polyline),
            self.builder.allocate_slice([0.0] * points.SCRATCH_SIZE * len(groups)),
        )
        return out, support

    def _get_address(self, consequent: ConsequentRef) -> ParameterAddress:
        if isinstance(consequent.conclusion, Clause):
            return ("formula", self.name, consequent.conclusion.term)
        return ("assignment", consequent.rule_index, consequent.conclusion_index)

    def _find_constant(self, consequent: ConsequentRef) -> tuple[float, ParameterAddress] | None:
        conclusion = consequent.conclusion
        if formula := self.structure.get_conclusion_formula(conclusion):
            if not isinstance(formula, NumberLiteral):
                return None
            address = self._get_address(consequent)
            if not is_subtraction(consequent.conclusion):
                return formula.value, address
            # A free parameter is stored as it is written, so an instruction must negate it.
            return None if address in self.context.free_addresses else (-formula.value, ())
        assert isinstance(conclusion, Clause)
        shape = self.structure.terms[self.name, conclusion.term].shape
        if shape and self.structure.is_value_conclusion(conclusion):
            return shape.parameters[0], ("shape", self.name, conclusion.term, 0)
        position = self.structure.find_point(conclusion)
        return None if position is None else (position, ())

    def _lower_inverse(self, clause: Clause, strength: Register) -> Register:
        shape = self.structure.get_shape(self.name, clause.term)
        inverse_function: Callable[..., Any] | None = shape.operator.facts.inverse
        if inverse_function and not clause.modifiers and shape.height == 1:
            return self.builder.apply(
                inverse_function,
                strength,
                parameters=self.conditions.get_shape_parameters(self.name, clause.term),
            )
        hedged_term, out = (clause.term, clause.modifiers), Register()
        if hedged_term not in self._inverse_tables:
            build = partial(tabulation.tabulate_inverse, tolerance_factor=self.context.tolerance_factor)
            self._inverse_tables[hedged_term] = add_set_table(
                self.conditions, self.name, [hedged_term], 2, build
            )
        self.builder.call(
            moments.invert_monotone_set, out, strength, MEMORY_BASE, self._inverse_tables[hedged_term]
        )
        return out
