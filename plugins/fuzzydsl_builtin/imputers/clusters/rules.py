"""Conversion of an ensemble to a rule base, for one column and one missingness pattern."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from fuzzydsl.plugin_api import (
    NOT,
    ArithmeticExpression,
    Assignment,
    Clause,
    Formula,
    FunctionCall,
    Mask,
    NumberLiteral,
    OperatorCall,
    RuleBase,
    RuleBaseBuilder,
    Variable,
    VariableReference,
    format_count,
    make_linear_formula,
)
from fuzzydsl_builtin.imputers.clusters.ensemble import StackedEnsemble
from fuzzydsl_builtin.imputers.clusters.features import FeatureScaler
from fuzzydsl_builtin.imputers.clusters.hot_deck import MATCH_PROBABILITY
from fuzzydsl_builtin.imputers.clusters.scaled_ensemble import ScaledEnsemble
from fuzzydsl_builtin.imputers.clusters.training import FOLD_COUNT

HEADER_COMMENT = """\
Each member of this committee is a small rule base with a rule for each cluster of rows. A rule's terms say
where its cluster lies, and its conclusion is the cluster's regression line. The members then vote."""


def build_rule_base(ensemble: StackedEnsemble, target: int, known_mask: Mask) -> RuleBase:
    """Return the rules by which `ensemble` estimates `target` from the columns in `known_mask`."""
    return _EnsembleWriter(ensemble, target, known_mask).write()


class _EnsembleWriter:
    """A writer of variables, terms and rules. A target has one score, or one for each of its labels."""

    def __init__(self, ensemble: StackedEnsemble, target: int, known_mask: Mask) -> None:
        self.ensemble, self.target, self.known_columns = ensemble, target, known_mask
        self.builder = RuleBaseBuilder()
        self.builder.reserve_names(domain.name for domain in ensemble.domains)
        self.target_features = ensemble.encoder.get_feature_indices(target)
        self.known_features = known_mask[ensemble.encoder.columns]
        self.member_counter = count(1)

    def write(self) -> RuleBase:
        """Return the complete rule base."""
        block = self.builder.allocate_name("filling")
        self.builder.set_operators({"tnorm": "product", "snorm": "maximum"}, block, HEADER_COMMENT)
        self.builder.set_operators({"outside": "extend"})
        for column in np.flatnonzero(self.known_columns):
            self.builder.declare_variable(self.ensemble.domains[column].make_variable("input"))
        self.builder.start_block(block)
        scores = self._write_ensemble(
            [self._declare_feature(feature) for feature in np.flatnonzero(self.known_features).tolist()]
        )
        if self.target in self.ensemble.donor_weights:
            scores = self._write_donors(scores)
        self._write_output(scores)
        return self.builder.build()

    def _declare_feature(self, feature: int) -> str:
        """Return the variable of a known `feature`: the input itself, or a new label indicator."""
        column = self.ensemble.domains[self.ensemble.encoder.columns[feature]].name
        if (label := self._get_label(feature)) is None:
            return column
        name = self.builder.declare_private_variable(f"{column}_{label}")
        for modifiers, value in ((), 1.0), ((NOT,), 0.0):
            condition = Clause(variable=column, term=label, modifiers=modifiers)
            self._add_rule([condition], [name], [NumberLiteral(value=value)])
        return name

    def _write_ensemble(self, feature_names: Sequence[str]) -> list[Formula]:
        """Write the members' rules, and return the weighted sums of their predictions."""
        *family_weights, mean_weight = self.ensemble.weights[self.target]
        coefficients_by_score: list[dict[str, float]] = [{} for _ in self.target_features]
        for scaled_ensemble, weights in zip(
            self.ensemble.scaled_ensembles,
            np.reshape(family_weights, (len(self.ensemble.scaled_ensembles), -1)),
            strict=True,
        ):
            if weights.any():
                inputs = [
                    self._declare_transformed_input(name, scaled_ensemble.scaler, feature_index)
                    for name, feature_index in zip(
                        feature_names, np.flatnonzero(self.known_features).tolist(), strict=True
                    )
                ]
                for member, names in self._write_members(
                    scaled_ensemble, np.repeat(weights, FOLD_COUNT) > 0, inputs
                ):
                    for coefficients, name in zip(coefficients_by_score, names, strict=True):
                        coefficients[name] = weights[member // FOLD_COUNT] / FOLD_COUNT
        return [
            make_linear_formula(mean_weight * mean, coefficients)
            for mean, coefficients in zip(
                self.ensemble.get_means(self.target), coefficients_by_score, strict=True
            )
        ]

    def _declare_transformed_input(self, name: str, scaler: FeatureScaler, feature: int) -> str:
        if np.isnan(shift := scaler.shifts[feature]):
            return name
        clipped = FunctionCall(
            function="max",
            operands=(VariableReference(name=name), NumberLiteral(value=scaler.minimums[feature])),
        )
        return self.builder.declare_formula(
            f"log_{name}", FunctionCall(function="log", operands=(_add_constant(clipped, shift),))
        )

    def _write_members(
        self, scaled_ensemble: ScaledEnsemble, member_mask: Mask, inputs: Sequence[str]
    ) -> Iterator[tuple[int, list[str]]]:
        """Write the rules of each member in `member_mask`, and yield its index and prediction variables."""
        centres, sigmas, log_weights = scaled_ensemble.compute_antecedents(self.known_features)
        consequents = [
            scaled_ensemble.compute_consequents(score, self.known_features) for score in self.target_features
        ]
        for member in np.flatnonzero(member_mask).tolist():
            member_name, cluster_slice = (
                f"member{next(self.member_counter)}",
                scaled_ensemble.mixture.member_slices[member],
            )
            names = self._declare_score_variables(member_name)
            comment = (
                f"{member_name} has {format_count(cluster_slice.stop - cluster_slice.start, 'cluster')}."
            )
            for cluster in range(cluster_slice.start, cluster_slice.stop):
                shapes = [
                    OperatorCall(name="gaussian", parameters=pair)
                    for pair in zip(centres[:, cluster], sigmas[:, cluster], strict=True)
                ]
                term_name = f"{member_name}_{cluster - cluster_slice.start + 1}"
                conditions = [
                    self.builder.add_term(name, term_name, shape)
                    for name, shape in zip(inputs, shapes, strict=True)
                ]
                formulas = [
                    make_linear_formula(
                        intercepts[cluster], dict(zip(inputs, coefficients[:, cluster], strict=True))
                    )
                    for intercepts, coefficients in consequents
                ]
                self._add_rule(
                    conditions,
                    names,
                    formulas,
                    log_weights[cluster] - log_weights[cluster_slice].max(),
                    comment,
                )
                comment = ""
            yield (
                member,
                [
                    self._declare_prediction(name, scaled_ensemble.scaler, feature_index)
                    for name, feature_index in zip(names, self.target_features, strict=True)
                ],
            )

    def _declare_prediction(self, member_name: str, scaler: FeatureScaler, feature: int) -> str:
        """Declare a member's estimate, clipped to its range and with any logarithm inverted."""
        formula = self.builder.clip_formula(VariableReference(name=member_name), *scaler.ranges[:, feature])
        if not np.isnan(shift := scaler.shifts[feature]):
            formula = _add_constant(FunctionCall(function="exp", operands=(formula,)), -shift)
        return self.builder.declare_formula(member_name.replace("member", "vote", 1), formula)

    def _write_donors(self, scores: Sequence[Formula]) -> list[Formula]:
        """Write a rule per donor and a fallback rule, and return their blend with the ensemble's `scores`."""
        donors, (threshold, max_weight) = self.ensemble.donors, self.ensemble.donor_weights[self.target]
        has_target = ~np.isnan(donors.values[:, self.target])
        values, match_weights = (
            donors.values[has_target],
            donors.match_weights[has_target] * self.known_columns,
        )
        log_weights = (match_weights + (match_weights > 0) * np.log(1 - MATCH_PROBABILITY)).sum(axis=1)
        max_log_weight = max(log_weights.max(), threshold)
        ensemble_names, donor_names = (
            self._declare_score_variables("committee"),
            self._declare_score_variables("precedent"),
        )
        self._add_rule([], ensemble_names, scores, comment="The committee's weighted vote.")
        comment = "Rows that share exact values with this one outweigh the committee."
        self._add_rule(
            [],
            donor_names,
            [VariableReference(name=name) for name in ensemble_names],
            threshold - max_log_weight,
            comment,
        )
        donor_features = self.ensemble.encoder(values)[:, self.target_features]
        for row, row_weights, features, log_weight in zip(
            values, match_weights, donor_features, log_weights, strict=True
        ):
            conditions = [
                self._make_equality_clause(column, row[column]).copy_with(
                    relaxed=float(np.exp(-row_weights[column]))
                )
                for column in np.flatnonzero(row_weights).tolist()
            ]
            self._add_rule(
                conditions,
                donor_names,
                [NumberLiteral(value=value) for value in features],
                log_weight - max_log_weight,
            )
        return [
            make_linear_formula(0.0, {ensemble_name: 1 - max_weight, donor_name: max_weight})
            for ensemble_name, donor_name in zip(ensemble_names, donor_names, strict=True)
        ]

    def _write_output(self, scores: Sequence[Formula]) -> None:
        domain = self.ensemble.domains[self.target]
        if not domain.labels:
            self.builder.declare_variable(domain.make_variable("output"))
            self._add_rule([], [domain.name], scores, comment="The weighted vote.")
            return
        names = self._declare_score_variables("support")
        self._add_rule([], names, scores, comment="The label with the most support wins.")
        labels = [domain.labels[int(label)] for label in self.ensemble.encoder.labels[self.target_features]]
        self.builder.declare_variable(Variable(role="output", name=domain.name, labels=tuple(labels)))
        for name, label in zip(names, labels, strict=True):
            condition = self.builder.add_term(name, "high", OperatorCall(name="ramp", parameters=(-1.0, 1.0)))
            self.builder.rule([condition], Clause(variable=domain.name, term=label))

    def _add_rule(
        self,
        conditions: Sequence[Clause],
        names: Sequence[str],
        formulas: Sequence[Formula],
        log_weight: float = 0.0,
        comment: str = "",
    ) -> None:
        if comment:
            self.builder.start_rule_group(comment)
        consequents = (
            Assignment(variable=name, formula=formula) for name, formula in zip(names, formulas, strict=True)
        )
        self.builder.rule(conditions, *consequents, weight=np.exp(log_weight))

    def _make_equality_clause(self, column: int, value: float) -> Clause:
        domain = self.ensemble.domains[column]
        if domain.labels:
            return Clause(variable=domain.name, term=domain.labels[int(value)])
        shape = OperatorCall(name="singleton", parameters=(value,))
        return self.builder.add_term(domain.name, f"is_{value}".removesuffix(".0"), shape)

    def _declare_score_variables(self, prefix: str) -> list[str]:
        return [
            self.builder.declare_private_variable("_".join(filter(None, [prefix, self._get_label(score)])))
            for score in self.target_features
        ]

    def _get_label(self, feature: int) -> str | None:
        labels = self.ensemble.domains[self.ensemble.encoder.columns[feature]].labels
        return labels[int(self.ensemble.encoder.labels[feature])] if labels else None


def _add_constant(formula: Formula, constant: float) -> Formula:
    if not constant:
        return formula
    return ArithmeticExpression(
        operators=("+" if constant > 0 else "-",), operands=(formula, NumberLiteral(value=abs(constant)))
    )
