"""Lowering of a rule base in dependency order, with the checks for exceptional rows."""

from functools import cached_property

import numpy as np

from fuzzydsl.engine.ir import Register
from fuzzydsl.engine.kernels import elementwise, history
from fuzzydsl.engine.lowering.conditions import ConditionLowering
from fuzzydsl.engine.lowering.context import LoweringContext, RowCase, RowCheck, VariableRegisters
from fuzzydsl.engine.lowering.formulas import FormulaLowering
from fuzzydsl.engine.lowering.integration import lower_sets
from fuzzydsl.engine.lowering.scores import (
    lower_best_label,
    lower_log_loss,
    lower_scores,
    lower_shares,
    lower_softmax,
)
from fuzzydsl.engine.lowering.sets import lower_labels, lower_levels
from fuzzydsl.engine.lowering.values import ValueLowering
from fuzzydsl.model.formulas import VariableReference, iter_references
from fuzzydsl.model.variables import Variable


class RuleBaseLowering:
    """The IR of the rule base of `context`. Queries add their instructions before it is assembled."""

    def __init__(self, context: LoweringContext) -> None:
        self.context, self.builder, self.structure = context, context.builder, context.structure
        self.conditions, self.formulas = ConditionLowering(context), FormulaLowering(context)
        #: The source registers: inputs, then the concluded variables that lags read.
        self.sources = {variable.name: Register() for variable in self.structure.inputs}
        #: For each variable that uses `POINTS`, the score of each label.
        self.scores: dict[str, dict[str, Register]] = {}
        #: For each concluded variable, a register that is positive where its rules determine its value.
        self._supports: dict[str, Register] = {}
        self._missing_markers: dict[str, Register] = {}
        self._probabilities: dict[str, dict[str, Register]] = {}
        self._ties: dict[str, Register] = {}
        self._value_lowerings: dict[str, ValueLowering] = {}
        self._antecedent_variables = {clause.variable for clause in self.structure.iter_condition_clauses()}
        for name in self.structure.evaluation_order:
            variable = self.structure.variables[name]
            self.formulas.used_lags.clear()
            lower = self._lower_concluded if variable.is_concluded else self._lower_input_or_formula
            context.registers[name] = lower(variable)
        self.formulas.lower_lag_updates()
        self.sources |= self.formulas.observed_registers

    @cached_property
    def rule_blocks(self) -> tuple[str | None, ...]:
        """The name of each rule's block."""
        return self.structure.base.rule_blocks

    @cached_property
    def check_registers(self) -> dict[tuple[str, RowCase], Register]:
        """The flag register for each variable name and case that can occur."""
        return {(check.variable, check.case): check.register for check in self.context.row_checks}

    def get_value_lowering(self, name: str) -> ValueLowering:
        """Return the lowering of the values that rules propose for the variable `name`."""
        if name not in self._value_lowerings:
            self._value_lowerings[name] = ValueLowering(self.conditions, self.formulas, name)
        return self._value_lowerings[name]

    def lower_probability(self, name: str, label: str) -> Register:
        """Return the register of the probability of `label` of the concluded variable `name`.

        Where the rules give no result, a default or held label has the probability 1; else it is NaN.
        """
        apply, nan = self.builder.apply, self.builder.intern_constants(np.nan)
        share = self._lower_label_shares(name)[label]
        share = apply(elementwise.select_if_fired, share, self._supports[name], parameters=nan)
        variable, value = self.structure.variables[name], self.context.registers[name].value
        if variable.default is None and not variable.holds_previous:
            return share
        label_index = self.builder.intern_constants(variable.labels.index(label))
        indicator = apply(elementwise.is_label, value, parameters=label_index)
        return apply(
            elementwise.fill_missing,
            share,
            apply(elementwise.select_if_known, indicator, value, parameters=nan),
        )

    def lower_training_output(self, name: str) -> Register:
        """Return the register that optimisers score for the output `name`: its value, or its log loss.

        The log loss is that of an output with `POINTS`. It adds the observed label to `sources`.
        """
        if name not in self.scores:
            return self.context.registers[name].value
        loss = lower_log_loss(self.context, self.scores[name], self.sources.setdefault(name, Register()))
        nan = self.builder.intern_constants(np.nan)
        return self.builder.apply(
            elementwise.select_if_known, loss, self._missing_markers[name], parameters=nan
        )

    def _lower_label_shares(self, name: str) -> dict[str, Register]:
        if name not in self._probabilities:
            if name in self.scores:
                self._probabilities[name] = lower_softmax(self.context, self.scores[name])
            else:
                levels = lower_levels(self.conditions, name, self.structure.consequents[name])
                zero, labels = self.context.lower_constant(0.0), self.structure.variables[name].labels
                supports = {label: levels.get((label, ()), zero) for label in labels}
                self._probabilities[name] = lower_shares(self.context, supports)
        return self._probabilities[name]

    def _lower_input_or_formula(self, variable: Variable) -> VariableRegisters:
        if variable.formula is None:
            value = self.context.mask_sentinels(variable, self.sources[variable.name])
            if variable.name in self.structure.required_names:
                self._add_row_check(variable, "missing", self.builder.apply(elementwise.is_missing, value))
        else:
            value = self.formulas.lower(variable.formula)
            if missing_marker := self._lower_missing_marker(variable):
                value = self.builder.apply(
                    elementwise.select_if_known,
                    value,
                    missing_marker,
                    parameters=self.builder.intern_constants(np.nan),
                )
            undefined_flag = self.builder.apply(
                elementwise.is_undefined, value, missing_marker or self.context.lower_constant(0.0)
            )
            self._add_row_check(variable, "undefined", undefined_flag)
        self.context.raw_values[variable.name] = value
        if variable.default is not None:
            value = self.builder.apply(
                elementwise.fill_missing, value, self.context.lower_constant(_encode_default(variable))
            )
        return VariableRegisters(value, self._lower_position(variable, value), value)

    def _lower_concluded(self, variable: Variable) -> VariableRegisters:
        name, apply, intern_constants = variable.name, self.builder.apply, self.builder.intern_constants
        result, support = self._lower_consequents(name)
        if self.structure.is_always_defined(name):
            support = self.context.lower_constant(1.0)
        if variable.is_clipped and variable.range:
            result = apply(elementwise.clamp, result, parameters=intern_constants(*variable.range))
        previous = (
            self.formulas.lower_lag(VariableReference(name=name), 1)
            if variable.transform in ("change", "growth")
            else None
        )
        missing_marker = self._lower_missing_marker(variable) or self.context.lower_constant(0.0)
        support = apply(
            elementwise.select_if_known, support, missing_marker, parameters=intern_constants(0.0)
        )
        self._supports[name], self._missing_markers[name] = support, missing_marker
        if self._is_value_used(variable):
            self._add_row_check(variable, "unfired", apply(elementwise.is_unfired, support, missing_marker))
            if tie := self._ties.get(name):
                self._add_row_check(
                    variable,
                    "tied",
                    apply(elementwise.select_if_known, tie, missing_marker, parameters=intern_constants(0.0)),
                )
        result = self._apply_default(variable, result, support)
        if self.structure.get_keyword_setting("missing", name) == "empty":
            result = apply(
                elementwise.select_if_known, result, missing_marker, parameters=intern_constants(np.nan)
            )
        if previous:
            inverse_transform = (
                elementwise.add if variable.transform == "change" else elementwise.apply_growth_rate
            )
            value = apply(inverse_transform, result, previous)
        else:
            value = apply(np.exp, result) if variable.transform else result
        fired = apply(elementwise.select_if_fired, support, support, parameters=intern_constants(np.nan))
        self._add_row_check(variable, "undefined", apply(elementwise.is_undefined, value, fired))
        if self.structure.get_keyword_setting("chaining", name) == "value":
            return VariableRegisters(value, self._lower_position(variable, result), value)
        if name in self.scores:
            self.context.activations[name] = self._lower_label_shares(name)
        else:
            levels = lower_levels(self.conditions, name, self.structure.consequents[name])
            self.context.activations[name] = {
                term: level for (term, modifiers), level in levels.items() if not modifiers
            }
        return VariableRegisters(value, result, missing_marker)

    def _is_value_used(self, variable: Variable) -> bool:
        """Return False if `variable` is private and is read only through its activations."""
        is_chained = self.structure.get_keyword_setting("chaining", variable.name) == "activation"
        return variable.role == "output" or not is_chained or variable.name in self._formula_variables

    @cached_property
    def _formula_variables(self) -> set[str]:
        formulas = (
            formula for name in self.structure.variables for formula in self.structure.iter_formulas(name)
        )
        return {reference.name for formula in formulas for reference, _ in iter_references(formula)}

    def _lower_consequents(self, name: str) -> tuple[Register, Register]:
        consequent_kind = self.structure.get_consequent_kind(name)
        if self.structure.uses_points(name):
            self.scores[name] = lower_scores(self.conditions, name)
            return lower_best_label(self.context, self.scores[name]), self.conditions.lower_max_strength(name)
        if consequent_kind == "labels":
            best_index, support, self._ties[name] = lower_labels(self.conditions, name)
            return best_index, support
        if (
            consequent_kind == "sets"
            and not self.structure.get_operator("defuzzifier", name).operator.facts.inverts
        ):
            return self._add_zero_width_sets(name, *lower_sets(self.conditions, name))
        return self.get_value_lowering(name).lower()

    def _add_zero_width_sets(
        self, name: str, result: Register, support: Register
    ) -> tuple[Register, Register]:
        """Return `result` and `support`, with the zero-width sets as values where `support` is 0."""
        structure, apply = self.structure, self.builder.apply
        points = [
            consequent
            for consequent in structure.consequents[name]
            if structure.find_point(consequent.conclusion) is not None
        ]
        if not points:
            return result, support
        point_result, point_support = ValueLowering(self.conditions, self.formulas, name, points).lower()
        result = apply(
            elementwise.select_if_fired, result, support, parameters=self.builder.intern_constants(np.nan)
        )
        return apply(elementwise.fill_missing, result, point_result), apply(
            elementwise.add, support, point_support
        )

    def _apply_default(self, variable: Variable, result: Register, support: Register) -> Register:
        if not variable.holds_previous:
            return self.builder.apply(
                elementwise.select_if_fired,
                result,
                support,
                parameters=self.builder.intern_constants(_encode_default(variable)),
            )
        held = Register()
        self.builder.call(
            history.fill_forward,
            held,
            result,
            support,
            self.builder.allocate_state([_encode_default(variable)]),
        )
        return held

    def _lower_missing_marker(self, variable: Variable) -> Register | None:
        """Return a register that is NaN where a dependency of `variable` is missing, if it has any."""
        lag_marker = self._merge_missing_markers(list(self.formulas.used_lags))
        if lag_marker:
            self._add_row_check(variable, "early", self.builder.apply(elementwise.is_missing, lag_marker))
        markers = [
            self.context.registers[name].missing_marker
            for name in self.structure.get_required_names(variable.name)
        ]
        return self._merge_missing_markers([*markers, lag_marker] if lag_marker else markers)

    def _merge_missing_markers(self, registers: list[Register]) -> Register | None:
        merged = registers[0] if registers else None
        for register in registers[1:]:
            assert merged
            merged = self.builder.apply(
                elementwise.select_if_known,
                merged,
                register,
                parameters=self.builder.intern_constants(np.nan),
            )
        return merged

    def _lower_position(self, variable: Variable, value: Register) -> Register:
        if variable.range is None:
            return value
        outside, range_parameters = (
            self.structure.get_keyword_setting("outside", variable.name),
            self.builder.intern_constants(*variable.range),
        )
        if not variable.is_concluded and (variable.name in self._antecedent_variables or outside == "error"):
            self._add_row_check(
                variable,
                "outside",
                self.builder.apply(elementwise.is_outside, value, parameters=range_parameters),
            )
        return (
            value
            if outside == "extend"
            else self.builder.apply(elementwise.clamp, value, parameters=range_parameters)
        )

    def _add_row_check(self, variable: Variable, case: RowCase, register: Register) -> None:
        self.context.row_checks.append(RowCheck(variable.name, case, register))


def _encode_default(variable: Variable) -> float:
    if isinstance(variable.default, str):
        return variable.labels.index(variable.default)
    return np.nan if variable.default is None else variable.default
