"""Partial dependence: the mean prediction over a table's rows as a function of one factor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.engine import VariableValue, compile_queries
from fuzzydsl.evaluation import encode_table
from fuzzydsl.learning.fit.formulas import compile_variables
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.transform import convert_to_inputs
from fuzzydsl.model.variables import Variable
from fuzzydsl.reporting.stateless import make_stateless
from fuzzydsl.tables import Table

MAX_SAMPLE_ROWS, GRID_POINT_COUNT = 200, 41


class PartialDependence(NamedTuple):
    """The partial dependence of `output` on `factor`."""

    factor: Variable
    output: Variable
    #: The grid of factor values, and the factor's values in the sampled rows.
    x: Array
    observed_values: Array
    #: (1, point_count) means, or (label_count, point_count) fractions of the rows with each label.
    means: Array


def evaluate_variables(structure: ResolvedRuleBase, table: Table, names: Sequence[str]) -> dict[str, Array]:
    """Return the variables `names` of `structure` for each row of `table`. A label is its index."""
    evaluator = compile_queries(structure, {name: VariableValue(name) for name in names})
    columns = encode_table(structure, evaluator.sources, table)
    return evaluator(columns.values, len(table)).values


def compute_partial_dependences(
    structure: ResolvedRuleBase, table: Table, output: str, factors: Sequence[str]
) -> list[PartialDependence]:
    """Return the partial dependence of `output` on each of `factors`, over a sample of `table`.

    The factor is set to each grid value in every row, and the other columns are unchanged.
    """
    stateless_base = make_stateless(
        ResolvedRuleBase(convert_to_inputs(structure.base, factors), structure.registry)
    )
    values = evaluate_variables(
        structure,
        table,
        [variable.name for variable in stateless_base.inputs if variable.name in structure.variables],
    )
    row_indices = np.unique(np.linspace(0, len(table) - 1, MAX_SAMPLE_ROWS).astype(int))
    sample_columns = {
        variable.name: values[variable.name][row_indices]
        if variable.name in values
        else np.zeros(len(row_indices))
        for variable in stateless_base.inputs
    }
    evaluator, dependences = compile_variables(stateless_base, [output]), []
    for name in factors:
        x = _make_factor_grid(structure.variables[name], values[name])
        columns = {source: np.tile(column, len(x)) for source, column in sample_columns.items()}
        predictions = evaluator.evaluate_columns(columns | {name: np.repeat(x, len(row_indices))})[
            output
        ].reshape(len(x), -1)
        means = _average_predictions(structure.variables[output], predictions)
        dependences.append(
            PartialDependence(
                structure.variables[name], structure.variables[output], x, sample_columns[name], means
            )
        )
    return dependences


def _make_factor_grid(factor: Variable, values: Array) -> Array:
    if factor.labels:
        return np.arange(len(factor.labels), dtype=float)
    finite_values = values[np.isfinite(values)]
    # Quantiles resolve the dense part of a skewed column, and uniform steps resolve its tail.
    return np.union1d(
        np.quantile(finite_values, np.linspace(0, 1, GRID_POINT_COUNT)),
        np.linspace(finite_values.min(), finite_values.max(), GRID_POINT_COUNT),
    )


def _average_predictions(output: Variable, predictions: Array) -> Array:
    is_finite = np.isfinite(predictions)
    summands = [predictions == label_index for label_index in range(len(output.labels))] or [
        np.where(is_finite, predictions, 0)
    ]
    with np.errstate(invalid="ignore"):
        means: Array = np.sum(summands, axis=2) / is_finite.sum(axis=1)
    return means
