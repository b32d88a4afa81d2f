"""The shared parts of the detail columns: batches of queries, and the final steps of an output's value."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fuzzydsl.arrays import Array
from fuzzydsl.engine import EvaluationSession, Evaluator, Query, VariableValue, compile_queries
from fuzzydsl.model.formulas import Formula, FunctionCall, NumberLiteral, VariableReference
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable

#: The approximate number of intermediate values that are held at once.
MAX_CHUNK_CELLS = 4_000_000

#: Columns by the suffix of their names, each shaped (row_count,).
type DetailColumns = dict[str, Any]
#: A function of the next rows' source columns, by name, and of the output's encoded values in those rows.
type DetailFunction = Callable[[Mapping[str, Array], Array], DetailColumns]


class QuerySession:
    """The evaluation of `queries` and `formulas` on consecutive batches, under the rules of `evaluator`.

    Results have the keys of those two mappings.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        queries: Mapping[Any, Query],
        formulas: Mapping[Any, Formula] | None = None,
    ) -> None:
        structure = evaluator.rule_base
        if formulas:
            prefix = "_" * (1 + max(map(len, structure.variables)))  # Longer than any declared name.
            variables = {
                key: Variable(role="let", name=f"{prefix}{index}", formula=formula)
                for index, (key, formula) in enumerate(formulas.items())
            }
            statements = (*structure.base.statements, *variables.values())
            structure = ResolvedRuleBase(structure.base.copy_with(statements=statements), structure.registry)
            queries = {**queries, **{key: VariableValue(v.name) for key, v in variables.items()}}
        self.evaluator = compile_queries(structure, queries, evaluator.mode, row_flags=False)
        self._session = EvaluationSession(self.evaluator)

    def evaluate_rows(self, columns: Mapping[str, Array], row_count: int) -> dict[Any, Array]:
        """Return the results for the next `row_count` rows of the source `columns`."""
        sources = [columns.get(name, np.nan) for name in self.evaluator.sources]
        return self._session(sources, row_count, 1).values


def split_into_chunks(function: DetailFunction, cells_per_row: int) -> DetailFunction:
    """Return `function` applied to consecutive chunks of rows, given that a row needs `cells_per_row`."""
    chunk_size = max(1, MAX_CHUNK_CELLS // max(cells_per_row, 1))

    def compute_columns(columns: Mapping[str, Array], values: Array) -> DetailColumns:
        chunks = [slice(start, start + chunk_size) for start in range(0, len(values) or 1, chunk_size)]
        results = [
            function({name: column[rows] for name, column in columns.items()}, values[rows])
            for rows in chunks
        ]
        return {key: np.concatenate([result[key] for result in results]) for key in results[0]}

    return compute_columns


def make_previous_formula(output: Variable) -> Formula:
    """Return the formula of the argument `previous` of `finalise_value` for `output`."""
    if output.transform not in ("change", "growth"):
        return NumberLiteral(value=0)
    return FunctionCall(
        function="lag", operands=(VariableReference(name=output.name), NumberLiteral(value=1))
    )


def finalise_value(output: Variable, concluded: Any, previous: Any) -> Any:
    """Return the value of `output` whose rules conclude `concluded`: clipped, and with its `AS` inverted.

    `previous` is its value in the preceding row.
    """
    if output.is_clipped and output.range:
        concluded = np.clip(concluded, *output.range)
    match output.transform:
        case "log":
            return np.exp(concluded)
        case "change":
            return previous + concluded
        case "growth":
            return previous * (1 + concluded)
    return concluded
