"""The details that describe an output by its terms, labels and rules."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from fuzzydsl.analysis.details.queries import DetailColumns, DetailFunction, QuerySession, split_into_chunks
from fuzzydsl.arrays import Array
from fuzzydsl.engine import Evaluator, LabelProbability, Query, RuleStrength, TermDegree, decode_labels
from fuzzydsl.language.printer import print_rule
from fuzzydsl.model.rules import Clause
from fuzzydsl.model.variables import Variable

STRONGEST_RULE_COUNT = 3


def compile_degrees(evaluator: Evaluator, output: Variable) -> DetailFunction | None:
    """Return the function for the degree of each term or label of `output`, or None if it has neither.

    A fuzzy set's degree is the membership of the output's value. That of a constant, a formula or a label is
    the strength of the strongest rule that concludes it, or under `POINTS` the label's probability.
    """
    structure, name = evaluator.rule_base, output.name
    queries: dict[str, list[Query]] = {term: [] for term in output.labels or (t.name for t in output.terms)}
    if not queries:
        return None
    for consequent in structure.consequents.get(name, []):
        if isinstance(conclusion := consequent.conclusion, Clause):
            queries[conclusion.term].append(RuleStrength(consequent.rule_index))
    for term in output.terms:
        conclusion = Clause(variable=name, term=term.name)
        if not structure.is_value_term(term) and structure.find_point(conclusion) is None:
            queries[term.name] = [TermDegree(name, term.name)]
    if output.labels and structure.uses_points(name):
        queries = {label: [LabelProbability(name, label)] for label in output.labels}
    keyed_queries = {(term, i): query for term, group in queries.items() for i, query in enumerate(group)}
    session = QuerySession(evaluator, keyed_queries)

    def compute_degrees(columns: Mapping[str, Array], values: Array) -> DetailColumns:
        results, zeros = session.evaluate_rows(columns, len(values)), np.where(np.isnan(values), np.nan, 0.0)
        return {
            f"degree_{term}": zeros + np.fmax.reduce([results[term, i] for i in range(len(group))], initial=0)
            for term, group in queries.items()
        }

    return split_into_chunks(compute_degrees, len(keyed_queries))


def compile_label(evaluator: Evaluator, output: Variable) -> DetailFunction | None:
    """Return the function for the first term of `output` with the highest degree, if that is positive."""
    if output.labels:
        return lambda _, values: {"label": decode_labels(output, values)}
    if not (compute_degrees := compile_degrees(evaluator, output)):
        return None
    names = np.array([*(term.name for term in output.terms), None], dtype=object)

    def compute_label(columns: Mapping[str, Array], values: Array) -> DetailColumns:
        degrees = np.array(list(compute_degrees(columns, values).values()))
        return {"label": names[np.where(degrees.max(axis=0) > 0, degrees.argmax(axis=0), -1)]}

    return compute_label


def compile_probabilities(evaluator: Evaluator, output: Variable) -> DetailFunction | None:
    """Return the function for the probability of each label of `output`, or None if it is numeric."""
    if not output.labels:
        return None
    session = QuerySession(
        evaluator, {f"probability_{label}": LabelProbability(output.name, label) for label in output.labels}
    )

    def compute_probabilities(columns: Mapping[str, Array], values: Array) -> DetailColumns:
        results = session.evaluate_rows(columns, len(values))
        return {key: np.where(np.isnan(values), np.nan, column) for key, column in results.items()}

    return compute_probabilities


def compile_rules(evaluator: Evaluator, output: Variable) -> DetailFunction:
    """Return the function for the text and strength of the strongest rules that conclude `output`.

    `ALWAYS` rules are excluded. Of equally strong rules, the earlier comes first.
    """
    structure = evaluator.rule_base
    consequents = structure.consequents.get(output.name, [])
    rule_indices = list(dict.fromkeys(c.rule_index for c in consequents if c.rule.condition is not None))
    session = QuerySession(evaluator, {index: RuleStrength(index) for index in rule_indices})

    @cache
    def format_rule(position: int) -> str | None:
        return print_rule(structure.rules[rule_indices[position - 1]]) if position else None

    def compute_rules(columns: Mapping[str, Array], values: Array) -> DetailColumns:
        results, rows = session.evaluate_rows(columns, len(values)), np.arange(len(values))
        # The leading zeros are the maximum of a row in which no further rule fires.
        strengths = np.fmax(np.array([np.zeros(len(values)), *results.values()]), 0)
        strengths[:, np.isnan(values)] = 0
        details: dict[str, Any] = {}
        for rank in range(1, STRONGEST_RULE_COUNT + 1):
            positions = strengths.argmax(axis=0)
            details[f"rule_{rank}"] = np.array(list(map(format_rule, positions.tolist())), dtype=object)
            details[f"rule_{rank}_strength"] = np.where(positions, strengths[positions, rows], np.nan)
            strengths[positions, rows] = 0
        return details

    return split_into_chunks(compute_rules, len(rule_indices))
