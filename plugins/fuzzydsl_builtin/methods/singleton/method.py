"""A full grid of rules with constant consequents, whose triangles are then tuned.

Each rule's consequent is the target of the observation nearest its centre, on factors scaled to their ranges.
The constants stay fixed, and the optimiser moves the vertices of every triangle.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
lazy from scipy.spatial import KDTree

from fuzzydsl import System, tune
from fuzzydsl.plugin_api import (
    Array,
    Factor,
    Indices,
    MethodReport,
    MethodResult,
    NameIndex,
    OperatorCall,
    ResolvedRuleBase,
    RuleBaseBuilder,
    TrainingData,
    format_count,
    make_error,
    round_knots,
    rounded,
)
from fuzzydsl_builtin.methods.screening import make_screening_diagnostic, select_informative_factors
from fuzzydsl_builtin.methods.singleton.report import make_tuning_report

SHAPE = "triangle"
#: The paper's best number of terms.
DEFAULT_TERM_COUNT = 6
#: The row limits for tuning the triangles and for ranking the rules by support.
MAX_TUNING_ROWS, MAX_RANKING_ROWS = 5000, 1000

#: The terms of each factor in the grid, by factor index. A qualitative factor has none.
TermGrid = Mapping[int, Sequence[OperatorCall]]


def fit_singleton_grid(
    problem: TrainingData,
    rng: np.random.Generator,
    terms: int | Mapping[str, int],
    max_rules: int,
    tune_config: Mapping[str, Any],
) -> MethodResult:
    """Fit a grid of at most `max_rules` rules to `problem`, and tune it with `tune_config` and `rng`.

    `terms` is the term count of every factor, or a mapping from factor names to counts.
    """
    term_counts = _resolve_term_counts(problem, terms)
    selected = _select_grid_factors(problem, term_counts, max_rules)
    leave_range = tune_config["tune"]["leave_range"]
    grid: TermGrid = {
        factor: _make_uniform_triangles(problem.factors[factor], term_counts[factor], leave_range)
        for factor in selected
    }
    constants = _find_nearest_targets(problem, grid)
    rows = rng.permutation(len(problem.y))[:MAX_TUNING_ROWS]
    diagnostics = (
        [make_screening_diagnostic(problem, selected, "max_rules")]
        if len(selected) < len(term_counts)
        else []
    )

    def build_result(shapes: TermGrid, report: MethodReport | None = None) -> MethodResult:
        builder = _write_rules(
            problem, shapes, constants, _compute_rule_support(problem, shapes, rows[:MAX_RANKING_ROWS])
        )
        return MethodResult(builder.statements, report=report, diagnostics=diagnostics)

    if not any(grid.values()):
        return build_result(grid)
    problem.keep(partial(build_result, grid))
    grid, report, is_interrupted = _tune_grid(
        problem, grid, constants, rows, {**tune_config, "seed": int(rng.integers(2**31))}
    )
    problem.keep(partial(build_result, grid, report))
    if is_interrupted:
        raise KeyboardInterrupt
    return build_result(grid, report)


def _resolve_term_counts(problem: TrainingData, terms: int | Mapping[str, int]) -> list[int]:
    """Return each factor's number of labels or terms, which is at most its number of distinct values."""
    names, counts = NameIndex(sorted(problem.reserved_names)), {}
    for name, count in terms.items() if isinstance(terms, Mapping) else ():
        if (factor_name := names.find(name)) is None:
            raise make_error(
                "unknown-variable",
                f"there is no factor `{name}`",
                help=names.suggest(name),
                location="setting `method.terms`",
            )
        counts[factor_name] = count
    default_count = DEFAULT_TERM_COUNT if isinstance(terms, Mapping) else terms
    return [
        len(factor.labels) or min(counts.get(factor.name, default_count), len(np.unique(column)))
        for factor, column in zip(problem.factors, problem.values.T, strict=True)
    ]


def _select_grid_factors(problem: TrainingData, term_counts: Sequence[int], max_rules: int) -> list[int]:
    """Return all the factors, or else the most informative whose grid has at most `max_rules` rules."""
    if math.prod(term_counts) <= max_rules:
        return list(range(len(term_counts)))
    selected, rule_count = [], 1
    for factor in select_informative_factors(problem, max_factors=int(math.log2(max_rules))):
        if rule_count * term_counts[factor] <= max_rules:
            selected.append(factor)
            rule_count *= term_counts[factor]
    if not selected:
        message = f"the most informative factor alone needs more than {format_count(max_rules, 'rule')}"
        raise make_error("bad-setting", message, help="raise `method.max_rules`, or lower `method.terms`")
    return sorted(selected)


def _make_uniform_triangles(factor: Factor, term_count: int, leave_range: bool) -> list[OperatorCall]:
    if factor.labels:
        return []
    low, high = factor.range
    step = (high - low) / (term_count - 1)
    peaks = [low + (high - low) * index / (term_count - 1) for index in range(term_count - 1)]
    knots = round_knots([low - step, *peaks, high, high + step], 0.001)
    knots[1], knots[-2] = low, high
    if not leave_range:
        knots[0], knots[-1] = low, high
    return [OperatorCall(name=SHAPE, parameters=tuple(knots[i : i + 3])) for i in range(term_count)]


def _find_nearest_targets(problem: TrainingData, grid: TermGrid) -> list[float]:
    """Return each rule's constant, with the last factor varying fastest.

    The distance between two labels equals that between the ends of a numeric range.
    """
    observed, axes = [], []
    for factor_index, shapes in grid.items():
        factor, column = problem.factors[factor_index], problem.values[:, factor_index]
        if factor.labels:
            axes.append(np.eye(len(factor.labels)) / math.sqrt(2))
            observed.append(axes[-1][column.astype(np.intp)])
        else:
            low, high = factor.range
            axes.append(np.linspace(0, 1, len(shapes))[:, None])
            observed.append((column[:, None] - low) / (high - low))
    cells = np.indices([len(axis) for axis in axes]).reshape(len(axes), -1)
    centres = np.hstack([axis[cell] for axis, cell in zip(axes, cells, strict=True)])
    nearest_rows, tolerance = KDTree(np.hstack(observed)).query(centres)[1], problem.y.std() / 2000
    return [rounded(value, tolerance) for value in problem.y[nearest_rows]]


def _tune_grid(
    problem: TrainingData,
    grid: TermGrid,
    constants: Sequence[float],
    rows: Indices,
    config: Mapping[str, Any],
) -> tuple[TermGrid, MethodReport, bool]:
    """Tune `grid` on `rows`, and return the new grid, the report, and whether tuning was interrupted.

    Tuning sees each factor as an input, and the target after its `AS`.
    """
    target = problem.target.copy_with(role="output", transform=None, terms=(), even_term_count=0)
    factors = tuple(
        replace(factor, variable=factor.variable.copy_with(role="input", formula=None))
        for factor in problem.factors
    )
    builder = _write_rules(replace(problem, factors=factors, target=target), grid, constants, None)
    system = System(ResolvedRuleBase(builder.build(), problem.registry))
    data = {target.name: problem.y[rows]}
    for factor_index in grid:
        factor, column = factors[factor_index], problem.values[rows, factor_index]
        data[factor.name] = (
            np.array(factor.labels, dtype=object)[column.astype(np.intp)] if factor.labels else column
        )
    result = tune(system, data, {**config, "jobs": problem.jobs}, progress=problem.progress)
    shapes = result.system.base.get_shapes()
    tuned_grid = {factor_index: shapes.get(factors[factor_index].name, []) for factor_index in grid}
    return tuned_grid, make_tuning_report(result), result.stopped == "interrupted"


def _compute_rule_support(problem: TrainingData, grid: TermGrid, rows: Indices) -> Array:
    """Return each rule's firing strength, summed over `rows`."""
    degrees, triangle = [], problem.registry["membership"][SHAPE]
    for factor_index, shapes in grid.items():
        column, labels = problem.values[rows, factor_index], problem.factors[factor_index].labels
        with np.errstate(all="ignore"):  # A vertical edge divides by zero.
            term_degrees = [triangle.call(column, *np.array(shape.parameters)) for shape in shapes]
        degrees.append(np.array(term_degrees or [column == code for code in range(len(labels))], dtype=float))
    strengths = np.ones((1, len(rows)))
    for axis in degrees[:-1]:
        strengths = (strengths[:, None] * axis).reshape(-1, len(rows))
    support: Array = (strengths @ degrees[-1].T).ravel()
    return support


def _write_rules(
    problem: TrainingData, grid: TermGrid, constants: Sequence[float], support: Array | None
) -> RuleBaseBuilder:
    builder, axes = RuleBaseBuilder(problem, tnorm="product", defuzzifier="weighted_average"), []
    for factor_index, shapes in grid.items():
        name = problem.factors[factor_index].name
        builder.update_variable(name, terms=(), even_term_count=0)
        axes.append(builder.terms(name, shapes) if shapes else builder.labels(name))
    cells = list(itertools.product(*axes))
    support = np.ones(len(cells)) if support is None else support
    builder.start_rule_group(
        "Each rule concludes the target of the row nearest its centre. The most used come first."
    )
    for rank, cell in enumerate(np.argsort(-support, kind="stable").tolist()):
        if rank == np.count_nonzero(support):
            builder.start_rule_group("Few or no rows lie where these rules fire.")
        builder.rule(cells[cell], constants[cell])
    return builder
