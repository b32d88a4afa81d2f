"""Factor selection, rule initialisation and training for `anfis`."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from fuzzydsl.plugin_api import (
    Indices,
    MethodReport,
    MethodResult,
    ProgressEvent,
    TrainingData,
    format_count,
    make_error,
)
from fuzzydsl_builtin.methods.anfis import layout
from fuzzydsl_builtin.methods.anfis.network import AnfisNetwork
from fuzzydsl_builtin.methods.anfis.scaling import ScaledTrainingData
from fuzzydsl_builtin.methods.anfis.writing import build_term_shapes, write_rules
from fuzzydsl_builtin.methods.screening import make_screening_diagnostic, select_informative_factors
from fuzzydsl_builtin.methods.shapes import MembershipFamily

#: The row limits for training the terms and for the final regression of the consequents.
MAX_TRAINING_ROWS, MAX_REGRESSION_ROWS = 4000, 30_000
CLUSTER_COUNTS = (2, 3, 4, 6, 9)
#: Limits the cluster count, since each cluster has a linear consequent.
MIN_ROWS_PER_COEFFICIENT = 5
REPORTED_STEPS = 8


def fit_anfis(
    problem: TrainingData,
    rng: np.random.Generator,
    term_count: int,
    shape: str,
    max_rules: int,
    max_factors: int,
    max_steps: int,
) -> MethodResult:
    """Fit first-order Sugeno rules to `problem`, shuffling and clustering its rows with `rng`.

    A grid has `term_count` terms of `shape` per factor. `max_rules`, `max_factors` and `max_steps` limit the
    model and its training.
    """
    operator = problem.registry.find("membership", shape)
    if operator is None:
        help_text = problem.registry.suggest("membership", shape)
        raise make_error(
            "unknown-operator",
            f"there is no shape `{shape}`",
            help=help_text,
            location="setting `method.shape`",
        )
    factor_count = len(problem.factors)
    selected = (
        list(range(factor_count))
        if factor_count <= max_factors
        else sorted(select_informative_factors(problem, max_factors))
    )
    data, row_order = (
        ScaledTrainingData(problem, selected, MembershipFamily(operator)),
        rng.permutation(len(problem.y)),
    )
    network = _select_initial_network(data, term_count, max_rules, row_order[:MAX_TRAINING_ROWS], rng)
    diagnostics = (
        [make_screening_diagnostic(problem, selected, "max_factors")] if len(selected) < factor_count else []
    )

    def build_result(trained_layout: layout.RuleLayout, report: MethodReport | None = None) -> MethodResult:
        builder, importances = write_rules(data, trained_layout, row_order[:MAX_REGRESSION_ROWS])
        return MethodResult(builder.statements, importances, report=report, diagnostics=diagnostics)

    problem.keep(partial(build_result, network.layout))
    return build_result(*_train_network(network, data, max_steps, build_result))


def _select_initial_network(
    data: ScaledTrainingData, term_count: int, max_rules: int, rows: Indices, rng: np.random.Generator
) -> AnfisNetwork:
    """Return the grid if it is within `max_rules`, or else the clustering of lowest leave-one-out error."""
    term_counts = [min(term_count, len(np.unique(column))) for column in data.x]
    if math.prod(term_counts) <= max_rules:
        return data.make_network(layout.make_grid_layout(data.family, term_counts), rows)
    max_clusters = min(max_rules, max(2, len(rows) // (MIN_ROWS_PER_COEFFICIENT * (len(term_counts) + 1))))
    networks = [
        data.make_network(
            layout.make_cluster_layout(data.family, data.x[:, rows], data.y[rows], count, rng), rows
        )
        for count in sorted({min(count, max_clusters) for count in CLUSTER_COUNTS})
    ]
    return min(
        networks,
        key=lambda network: network.fit_consequents(network.run_forward_pass(network.layout.parameters))[-1],
    )


def _train_network(
    network: AnfisNetwork,
    data: ScaledTrainingData,
    max_steps: int,
    build_result: Callable[[layout.RuleLayout], MethodResult],
) -> tuple[layout.RuleLayout, MethodReport | None]:
    problem, parameters, history = data.problem, network.layout.parameters, []
    for step, state in enumerate(network.train(max_steps), 1):
        parameters, rmse = (
            state.forward_pass.parameters,
            float(problem.y.std() * np.sqrt(np.mean(state.residuals**2))),
        )
        history.append({"step": step, "rmse": rmse})
        current_layout = network.layout._replace(parameters=parameters.copy())
        problem.keep(partial(build_result, current_layout))
        problem.progress(
            ProgressEvent(
                f"step {step}", step / max_steps, rmse, partial(build_term_shapes, data, current_layout)
            )
        )
    reason = "it reached `method.steps`" if len(history) == max_steps else "the error had stopped falling"
    reported_rows = history[:: -max(1, len(history) // REPORTED_STEPS)][::-1]
    report = MethodReport(
        "Training the terms",
        reported_rows,
        f"It stopped after {format_count(len(history), 'step')}: {reason}.",
    )
    return network.layout._replace(parameters=parameters), report if history else None
