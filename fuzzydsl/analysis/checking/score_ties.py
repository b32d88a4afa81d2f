"""Find inputs at which two labels share the highest `POINTS` score."""

from collections.abc import Iterator

import numpy as np

from fuzzydsl.analysis.checking.input_search import InputSampler
from fuzzydsl.analysis.checking.messages import format_assignments
from fuzzydsl.analysis.checking.space import ConditionSpace
from fuzzydsl.analysis.linguistic_approximation import decode_value
from fuzzydsl.analysis.operators import is_learned
from fuzzydsl.arrays import Array, Mask
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.engine import TIE_TOLERANCE, ExecutionMode, LabelScore, Query, RowFlag, compile_queries

SAMPLE_COUNT = 512


def find_score_ties(space: ConditionSpace, name: str) -> Iterator[Diagnostic]:
    """Yield a `label-tie` if the two highest scores of `name` are equal at a sampled input of `space`.

    Scores are also equal on every decision boundary, which a random sample misses because it has no volume.
    """
    structure, variable = space.structure, space.structure.variables[name]
    queries: list[Query] = [RowFlag(name, "unfired"), *(LabelScore(name, label) for label in variable.labels)]
    evaluator = compile_queries(
        structure, queries, ExecutionMode.INTERPRETED, row_flags=False, rule_grids=False
    )
    if evaluator.is_stateful or len(variable.labels) < 2:
        return
    sampler = InputSampler(space, [input_variable.name for input_variable in structure.inputs])

    def mark_tied_labels(rows: Array) -> Mask:
        """Return the (label_count, row_count) mask of the labels that share the highest score in `rows`."""
        columns = dict(zip(sampler.names, rows.T, strict=True))
        unfired_flags, *scores = evaluator.evaluate_columns(columns, len(rows)).values()
        best = np.max(scores, axis=0)
        is_best = np.array(scores) >= best - TIE_TOLERANCE * np.abs(best)
        is_tied: Mask = is_best & (is_best.sum(axis=0) > 1) & (unfired_flags == 0)
        return is_tied

    rows = sampler.sample_rows(SAMPLE_COUNT)
    for tied_row in rows[mark_tied_labels(rows).any(axis=0)][:1]:
        rounded_rows = np.vstack([sampler.make_rounded_rows(tied_row), tied_row])
        is_tied = mark_tied_labels(rounded_rows)
        row_index = is_tied.any(axis=0).argmax()
        labels = [variable.labels[index] for index in np.flatnonzero(is_tied[:, row_index])[:2]]
        example = {
            input_name: decode_value(structure.variables[input_name], value)
            for input_name, value in zip(sampler.names, rounded_rows[row_index].tolist(), strict=True)
        }
        yield Diagnostic(
            "label-tie",
            f"`{labels[0]}` and `{labels[1]}` tie for `{name}`: their scores are equal for some inputs, "
            "so the order of `ONE OF` decides",
            variable.find_token_span(name),
            f"try {format_assignments(example)}; " * bool(example)
            + "change the `POINTS` of one, or add a rule",
            severity="note" if is_learned(structure) else "warning",
            details={"output": name, "labels": labels, "example": example},
        )
