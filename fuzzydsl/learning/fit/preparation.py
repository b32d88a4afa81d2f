"""Training data from a subset of rows. Ranges, defaults and terms are derived from that subset alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby

import numpy as np

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.learning.fit.dataset import FitData, list_rule_inputs
from fuzzydsl.learning.fit.formulas import compute_firing_strengths, evaluate_formulas
from fuzzydsl.learning.fit.problem import Factor, Hint, TrainingData
from fuzzydsl.model.formulas import NumberLiteral
from fuzzydsl.model.partitions import build_partition
from fuzzydsl.model.rounding import has_variation, round_range_outward, rounded
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.rules import (
    Assignment,
    Clause,
    Conclusion,
    Rule,
    is_additive_conclusion,
    is_subtraction,
    iter_clauses,
)
from fuzzydsl.model.shapes import TermShape
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.terms import make_quantile_terms
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import make_unique_name
from fuzzydsl.plugins.registry import Registry


class TrainingSample:
    """The `rows` of `dataset`, with complete declarations, and defaults in place of missing factor values."""

    def __init__(self, dataset: FitData, rows: Indices) -> None:
        self.dataset, self.rows = dataset, rows
        self.variables = dict(dataset.variables)
        rules = dataset.rules.values()
        self._hinted_names = {
            c.variable for rule in rules for c in [*iter_clauses(rule.condition), *rule.conclusions]
        }
        self._values = np.empty((len(dataset.factors), len(rows)))
        for row, name in zip(self._values, dataset.factors, strict=True):
            row[:] = dataset.columns[name][rows]
        self._missing_masks = {
            name: mask
            for name, mask in zip(dataset.factors, np.isnan(self._values), strict=True)
            if mask.any()
        }
        self._complete_declarations(dataset.factors, self._values)
        self._complete_declarations(
            list(dataset.targets), np.array([y[rows] for y in dataset.targets.values()])
        )
        self._reserved_names = set(dataset.reserved_names)

    @cached_property
    def problems(self) -> list[tuple[str, str | None, TrainingData]]:
        """The (target, label, training data) of each numeric target, and of each label that has a score."""
        return [
            (name, *labelled_problem)
            for name in self.dataset.targets
            for labelled_problem in self._make_problems(name).items()
        ]

    @cached_property
    def multiclass_problems(self) -> list[tuple[str, str | None, TrainingData]]:
        """As `problems`, but with one entry and no label for each categorical target."""
        entries: list[tuple[str, str | None, TrainingData]] = []
        for name, group in groupby(self.problems, key=lambda entry: entry[0]):
            problems = {label: problem for _, label, problem in group}
            label_problems = {label: problem for label, problem in problems.items() if label is not None}
            entries.append(
                (name, None, self._join_labels(name, label_problems) if label_problems else problems[None])
            )
        return entries

    def _join_labels(self, target: str, label_problems: Mapping[str, TrainingData]) -> TrainingData:
        """Return the problem of all labels of `target`, given that of each label's score."""
        y, variable = self.dataset.targets[target][self.rows], self.variables[target]
        first = next(iter(label_problems.values()))
        hints = []
        for hint in first.hints:
            rule = self.dataset.rules[hint.rule_index]
            conclusion = next(c for c in rule.conclusions if c.variable == target)
            if isinstance(conclusion, Clause):
                expected = float(variable.labels.index(conclusion.term))
                hints.append(replace(hint, rule=rule.copy_with(conclusions=(conclusion,)), expected=expected))
        return replace(
            first,
            target=variable,
            y=y[~np.isnan(y)],
            hints=tuple(hints),
            is_score=False,
            label_problems=label_problems,
        )

    def _make_problems(self, target: str) -> dict[str | None, TrainingData]:
        y, variable = self.dataset.targets[target][self.rows], self.variables[target]
        is_known = ~np.isnan(y)
        if not is_known.any():
            return {}
        factors, values = self._select_varying_factors(
            slice(None) if is_known.all() else np.flatnonzero(is_known)
        )
        if not variable.labels:
            scores: dict[str | None, tuple[Variable, Array]] = {None: (variable, y[is_known])}
        else:
            scores = dict(self._encode_label_scores(variable, y[is_known]))
        factor_indices = {factor.name: index for index, factor in enumerate(factors)}
        missing_mask = None
        if not self._missing_masks.keys().isdisjoint(factor_indices):
            no_rows = np.zeros(len(y), dtype=bool)
            missing_mask = np.column_stack(
                [self._missing_masks.get(name, no_rows) for name in factor_indices]
            )[is_known]
        return {
            label: TrainingData(
                factors,
                values,
                score,
                training_target,
                tuple(
                    self._make_hints(
                        target, label, score, training_target, factor_indices, np.flatnonzero(is_known)
                    )
                ),
                self.dataset.registry,
                frozenset(self._reserved_names),
                self.dataset.is_ordered,
                is_score=label is not None,
                missing_mask=missing_mask,
            )
            for label, (score, training_target) in scores.items()
        }

    def _complete_declarations(self, names: Sequence[str], values: Array) -> None:
        """Complete the variables `names`, and impute and clip their rows of `values` in place."""
        for name, column, sorted_column in zip(names, values, np.sort(values, axis=1), strict=True):
            known_values = (
                sorted_column[: sorted_column.searchsorted(np.nan)]
                if np.isnan(sorted_column[-1])
                else sorted_column
            )
            variable = _complete_variable(
                self.variables[name],
                known_values if len(known_values) else np.zeros(1),
                name in self._hinted_names,
                self.dataset.registry,
            )
            if len(known_values) < len(column):
                default = variable.default
                column[np.isnan(column)] = (
                    variable.labels.index(default) if isinstance(default, str) else default
                )
            if limits := self.variables[name].range:
                np.clip(column, *limits, out=column)
            self.variables[name] = variable

    def _select_varying_factors(self, rows: Indices | slice) -> tuple[tuple[Factor, ...], Array]:
        """Return the factors that are not constant in `rows`, and their (row_count, factor_count) values."""
        values = self._values[:, rows]
        varying_indices = np.flatnonzero(has_variation(values))
        values, factors = values[varying_indices], []
        for column, index in zip(values, varying_indices, strict=True):
            name, labels = self.dataset.factors[index], tuple[str, ...]()
            if all_labels := self.variables[name].labels:
                present_codes, column[:] = np.unique(column, return_inverse=True)
                labels = tuple(all_labels[int(code)] for code in present_codes)
            factors.append(Factor(self.variables[name], labels, bool(self.dataset.variables[name].terms)))
        values.flags.writeable = False
        return tuple(factors), values.T

    def _encode_label_scores(
        self, target: Variable, codes: Array
    ) -> Iterator[tuple[str, tuple[Variable, Array]]]:
        """Yield a private variable and a one-hot target for each label. Two labels share one score."""
        present_codes = np.unique(codes).astype(int).tolist()
        for code in present_codes[1:] if len(present_codes) == 2 else present_codes:
            label, y = target.labels[code], (codes == code).astype(float)
            name = make_unique_name(f"{target.name}_{label}", self._reserved_names)
            self._reserved_names.add(name)
            yield label, (Variable(role="let", name=name, range=(0, 1), default=rounded(y.mean(), 0.001)), y)

    @cached_property
    def _columns(self) -> dict[str, Array]:
        return dict(zip(self.dataset.factors, self._values, strict=True))

    @cached_property
    def _strengths(self) -> dict[int, Array]:
        """The firing strengths, by rule index, of the hints that read only factors."""
        rules = {
            rule_index: rule
            for rule_index, rule in self.dataset.rules.items()
            if self._columns.keys() >= set(list_rule_inputs(rule))
        }
        inputs = {name: self.variables[name] for rule in rules.values() for name in list_rule_inputs(rule)}
        conditions = [rule.condition for rule in rules.values()]
        strengths = (
            compute_firing_strengths(conditions, inputs.values(), self._columns, self.dataset.registry)
            if inputs
            else []
        )
        return dict(zip(rules, strengths, strict=False))

    def _make_hints(
        self,
        target: str,
        label: str | None,
        score: Variable,
        y: Array,
        factor_indices: Mapping[str, int],
        rows: Indices,
    ) -> Iterator[Hint]:
        for rule_index, rule in self.dataset.rules.items():
            conclusion = next((c for c in rule.conclusions if c.variable == target), None)
            if (
                not conclusion
                or not list_rule_inputs(rule)
                or not factor_indices.keys() >= set(list_rule_inputs(rule))
            ):
                continue
            strength = self._strengths[rule_index][rows]
            if label is None:
                expected = self._compute_expected_value(conclusion, y, strength, rows)
                if is_additive_conclusion(conclusion):
                    expected = float(y.mean()) + (-expected if is_subtraction(conclusion) else expected)
                    conclusion = Assignment(variable=target, formula=NumberLiteral(value=expected))
            else:
                expected = float(isinstance(conclusion, Clause) and conclusion.term == label)
                conclusion = Assignment(variable=score.name, formula=NumberLiteral(value=expected))
            hint_rule: Rule = rule.copy_with(conclusions=(conclusion,))
            yield Hint(
                rule_index,
                hint_rule,
                tuple(factor_indices[name] for name in list_rule_inputs(hint_rule)),
                strength,
                expected,
            )

    def _compute_expected_value(
        self, conclusion: Conclusion, y: Array, strength: Array, rows: Indices
    ) -> float:
        """Return the mean of `y` weighted by the concluded term, or of the formula weighted by `strength`."""
        target, registry = self.variables[conclusion.variable], self.dataset.registry
        definition = target.get_term(conclusion.term) if isinstance(conclusion, Clause) else conclusion
        if definition.formula:
            [values] = evaluate_formulas(
                {make_unique_name("value", self._reserved_names): definition.formula},
                self.dataset.columns,
                registry,
            ).values()
            values = values[self.rows[rows]]
            is_defined = ~np.isnan(values)
            return float(
                np.average(values[is_defined], weights=strength[is_defined] + 1e-12)
                if is_defined.any()
                else y.mean()
            )
        assert isinstance(conclusion, Clause)
        assert target.range
        call = target.get_term(conclusion.term).shape
        assert call
        # Hints use the default negation, regardless of the settings in their file.
        hedges = ResolvedRuleBase(RuleBase(), registry).get_hedges(conclusion.modifiers)
        shape = TermShape.from_call(call, registry, hedges)
        if shape.operator.facts.constant:
            return shape.parameters[0]
        # Points across the range get a small weight, for a term whose degree is 0 in every row.
        x, degrees = shape.sample_degrees(*target.range)
        weights = np.concatenate([shape(y), 1e-6 * degrees + 1e-18])
        return float(np.average(np.concatenate([y, x]), weights=weights))


def _complete_variable(
    variable: Variable, sorted_values: Array, is_hinted: bool, registry: Registry
) -> Variable:
    """Return `variable` with a range, a default and, if `is_hinted`, terms derived from `sorted_values`."""
    if variable.labels:
        mode = variable.labels[int(np.bincount(sorted_values.astype(np.intp)).argmax())]
        return variable.copy_with(default=variable.default or mode)
    value_count = len(sorted_values)
    low, high = variable.range or round_range_outward(float(sorted_values[0]), float(sorted_values[-1]))
    default, terms = variable.default, variable.terms
    if default is None:
        centre = sorted_values.mean() if variable.role == "output" else sorted_values[(value_count - 1) // 2]
        interquartile_range = (
            sorted_values[3 * value_count // 4] - sorted_values[value_count // 4]
            or sorted_values[-1] - sorted_values[0]
        )
        default = min(max(rounded(centre, interquartile_range / 200), low), high)
    if variable.even_term_count and not variable.range:
        variable = build_partition(variable, (low, high), registry)
        terms = variable.terms
    elif is_hinted and not terms:
        terms = make_quantile_terms(np.clip(sorted_values, low, high))
    return variable.copy_with(range=(low, high), default=default, terms=terms)
