"""Conversion of an additive model to commented rule groups, in order of effect and with minimal digits."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from fuzzydsl.plugin_api import (
    Condition,
    Formula,
    Hint,
    RuleBaseBuilder,
    Statement,
    TrainingData,
    format_name_list,
    make_curve,
    make_linear_formula,
    round_significant,
    rounded,
)
from fuzzydsl_builtin.methods.rounding import round_coefficients
from fuzzydsl_builtin.methods.self_organising.additive_model import AdditiveModel, RuleGrid
from fuzzydsl_builtin.methods.self_organising.learner import RegressionTask
from fuzzydsl_builtin.methods.self_organising.terms import GridTerms

#: The rounding tolerance of a consequent, as a fraction of the model's error.
ROUNDING_FRACTION = 0.01

PRODUCT_OPERATORS = {"tnorm": "product"}


class PendingRuleGroup(NamedTuple):
    """A group of rules that `write` emits. `effect_std` is the standard deviation of their sum."""

    title: str
    effect_std: float
    write: Callable[[], None]


class AdditiveModelWriter:
    """A writer of the rules of `model`. `hints` are the source rules of `task.hint_features`."""

    def __init__(
        self, problem: TrainingData, task: RegressionTask, hints: list[Hint], model: AdditiveModel
    ) -> None:
        self._problem, self._task, self._hints, self._model = problem, task, hints, model
        self._builder = RuleBaseBuilder(
            problem, **(Hint.OPERATORS if model.hint_consequents else PRODUCT_OPERATORS)
        )
        self._trend = model.compute_trend(task.columns)
        target = np.log(task.target) if model.is_logarithmic else task.target
        # A class score may overshoot without penalty, so its residuals do not measure the error.
        error = np.std(
            target if task.is_score else target - model.compute_sum(task.columns, task.hint_strengths)
        )
        self._tolerance = ROUNDING_FRACTION * max(float(error), 1e-4 * float(target.std()))

    def write_statements(self) -> list[Statement]:
        """Return the statements of the complete rule base."""
        if not self._task.is_score:
            self._declare_target()
        self._write_base()
        for group in sorted(self._iter_groups(), key=lambda group: -group.effect_std):
            # The points of a label are a multiple of its score, so a size would not describe them.
            size = "" if self._task.is_score else f": typically ±{_format_size(group.effect_std)}"
            self._builder.start_rule_group(f"{group.title}{size}.")
            group.write()
        return self._builder.statements

    def _iter_groups(self) -> Iterator[PendingRuleGroup]:
        model = self._model
        hinted_factors = {
            factor for hint_index in model.hint_consequents for factor in self._hints[hint_index].factors
        }
        terms = GridTerms(self._builder, self._problem, model, hinted_factors)
        if model.coefficients:
            yield PendingRuleGroup("The straight-line trend", float(self._trend.std()), self._write_trend)
        for grid in model.grids.values():
            effect_std = float(grid.evaluate(self._task.columns).std())
            yield PendingRuleGroup(
                self._format_title(grid.factors), effect_std, partial(self._write_grid, grid, terms)
            )
        if consequents := model.hint_consequents:
            effect_std = float(
                np.std(np.array(list(consequents.values())) @ self._task.hint_strengths[list(consequents)])
            )
            order = sorted(consequents, key=lambda hint_index: -abs(consequents[hint_index]))
            rules = [
                (filter(None, [self._hints[hint_index].rule.condition]), consequents[hint_index])
                for hint_index in order
            ]
            yield PendingRuleGroup(
                "The expert's rules, sized by the data", effect_std, partial(self._write_rules, rules)
            )

    def _format_title(self, factors: tuple[int, ...]) -> str:
        names = format_name_list(self._problem.factors[factor].name for factor in factors)
        if len(factors) > 1:
            return f"What {names} add together"
        if factors[0] in self._model.coefficients:
            return f"The bend in {names}, beside its slope in the trend"
        return f"The effect of {names}"

    def _declare_target(self) -> None:
        """Clip the target, and declare it `AS log` if the model is logarithmic."""
        model, target, name = self._model, self._task.target, self._problem.target.name
        if model.is_logarithmic:
            default = rounded(np.log(target.mean()), self._tolerance)
            self._builder.update_variable(name, transform="log", default=default, terms=(), even_term_count=0)
        if model.coefficients or model.grids or model.hint_consequents or model.is_logarithmic:
            self._builder.clip_target(np.log(target) if model.is_logarithmic else target, model.margin)

    def _write_base(self) -> None:
        model, name = self._model, f"`{self._problem.target.name}`"
        subject = (
            "this label"
            if self._task.is_score
            else f"the logarithm of {name}"
            if model.is_logarithmic
            else name
        )
        if model.coefficients or model.grids or model.hint_consequents:
            comment = f"The base of {subject}. Each rule below adds its value, as far as it holds."
        else:
            comment = f"No factor explains {subject} better than chance." + " This is its mean." * (
                not self._task.is_score
            )
        self._builder.start_rule_group(comment)
        self._builder.rule([], rounded(model.constant + self._trend.mean(), self._tolerance))

    def _write_trend(self) -> None:
        self._builder.add_contribution([], self._make_linear_formula(-float(self._trend.mean())))

    def _write_grid(self, grid: RuleGrid, terms: GridTerms) -> None:
        if grid.curve_axis is None:
            self._write_rules(zip(terms.iter_conditions(grid), grid.values.ravel().tolist(), strict=True))
            return
        name, knots = self._problem.factors[grid.factors[grid.curve_axis]].name, grid.knots[grid.curve_axis]
        for conditions, values in zip(terms.iter_conditions(grid), grid.rule_values, strict=True):
            if any(rounded_values := [rounded(value, self._tolerance) for value in values]):
                self._builder.add_contribution(conditions, make_curve(name, knots.tolist(), rounded_values))

    def _make_linear_formula(self, intercept: float) -> Formula:
        """Return `intercept` plus the linear terms, in descending order of effect."""
        coefficients, columns = self._model.coefficients, self._task.columns
        order = sorted(coefficients, key=lambda factor: -abs(coefficients[factor]) * columns[factor].std())
        exact_coefficients = np.array([coefficients[factor] for factor in order])
        intercept, rounded_coefficients = round_coefficients(
            intercept, exact_coefficients, columns[order].T, self._tolerance
        )
        names = (self._problem.factors[factor].name for factor in order)
        return make_linear_formula(
            intercept,
            {
                name: coefficient
                for name, coefficient in zip(names, rounded_coefficients, strict=True)
                if coefficient
            },
        )

    def _write_rules(self, rules: Iterable[tuple[Iterable[Condition], float]]) -> None:
        for conditions, value in rules:
            if consequent := rounded(value, self._tolerance):
                self._builder.add_contribution(conditions, consequent)


def _format_size(size: float) -> str:
    return f"{round_significant(size, 2):g}"
