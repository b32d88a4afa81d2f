"""The document for `fit`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from fuzzydsl.learning.fit.classification import ClassificationMetrics
from fuzzydsl.learning.fit.problem import MethodReport
from fuzzydsl.learning.fit.results import FitResult, TargetResult, ValidationResult
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import format_count
from fuzzydsl.reporting.blocks import (
    DeferredSections,
    DocumentBlock,
    DocumentSection,
    TableBlock,
    TableCell,
    TextBlock,
    make_gallery,
    make_lead,
    make_truncation_note,
    render_image,
)
from fuzzydsl.reporting.document import Document
from fuzzydsl.reporting.pages import common
lazy from fuzzydsl.reporting.partial_dependence import compute_partial_dependences
lazy from fuzzydsl.reporting.plots.learning import (
    plot_convergence,
    plot_partial_dependence,
    plot_predictions,
    plot_residuals,
)
lazy from fuzzydsl.tables import Table

MAX_DEPENDENCE_PLOTS, MAX_PLOTTED_SEARCHES = 12, 6
MAX_TEXT_FACTORS = 20
#: With more labels, the confusion matrix is too wide to print, and the report only plots it.
MAX_TABULATED_LABELS = 12
TARGET_SECTIONS = ("Accuracy", "Factors", "Hints", "Search")
PARTIAL_DEPENDENCE_NOTE = (
    "Each plot sets one factor to each of its values in turn, leaves the other columns as they are, and "
    "averages the model's answers over the rows. The ticks along the bottom show where the data lie. "
    "This describes the model, and does not show what causes what."
)


def describe_fit(result: FitResult, table: Table | None = None, name: str | None = None) -> Document:
    """Describe `result`, learned from the file `name`. `table` adds each factor's effect to the report."""
    structure = result.system.structure
    suffixes = {target: f": {target}" if len(result.targets) > 1 else "" for target in result.targets}

    def compute_details() -> Iterator[DocumentSection]:
        source = f" from `{name}`" if name else ""
        yield make_lead(
            f"Learned{source} by the method `{result.method['name']}`, with seed {result.seed}. "
            f"The model has {common.format_system_size(result.system)}."
        )
        yield common.describe_diagnostics(result.notices)
        yield common.describe_variables(structure)
        yield common.describe_terms(structure)
        yield common.describe_rules(result.system)

    target_sections = [
        section
        for key, target in result.targets.items()
        for section in _describe_target(structure, target, table, suffixes[key])
    ]
    return Document(
        f"Rules for {' and '.join(result.targets)}",
        [*target_sections, DeferredSections(compute_details)],
        [title + suffix for suffix in suffixes.values() for title in TARGET_SECTIONS],
    )


def _describe_target(
    structure: ResolvedRuleBase, target: TargetResult, table: Table | None, title_suffix: str
) -> Iterator[DocumentSection | DeferredSections]:
    accuracy_title, factors_title, hints_title, search_title = (
        title + title_suffix for title in TARGET_SECTIONS
    )
    validation, output = target.validation, structure.variables[target.name]
    selection_counts = {
        name: f"{round(validation.stability.get(name, 0) * validation.folds)} of {validation.folds} folds"
        for name in target.factors
        if validation
    }

    def compute_details() -> Iterator[DocumentSection]:
        yield DocumentSection(accuracy_title, list(_describe_validation(output, validation)))
        for report in target.reports:
            for detail in report.details:
                blocks: list[DocumentBlock] = [common.tabulate_records(detail.rows, report.title)]
                blocks += [TextBlock(detail.conclusion, is_muted=True)] * bool(detail.conclusion)
                yield DocumentSection(detail.title + title_suffix, blocks)
        yield DocumentSection(
            factors_title, _describe_partial_dependences(structure, target, table) if table else []
        )

    yield DocumentSection(accuracy_title, list(_describe_outcome(target)))
    for index, report in enumerate(target.reports):
        yield from _describe_search(search_title, report, has_plots=index < MAX_PLOTTED_SEARCHES)
    yield DocumentSection(
        factors_title, common.tabulate_factors(target.factors, MAX_TEXT_FACTORS, selection_counts)
    )
    if validation:
        yield DocumentSection(accuracy_title, [_tabulate_errors(output, validation)])
        if validation.classification:
            yield DocumentSection(
                accuracy_title, list(_describe_classifier(output, validation.classification))
            )
    if target.is_binary:
        text = (
            f"`{target.name}` has only the values 0 and 1. Add `--classify` to learn it as labels, "
            "with calibrated probabilities, log loss and AUC."
        )
        yield DocumentSection(accuracy_title, [TextBlock(text)])
    yield DocumentSection(hints_title, common.tabulate_hints(target.hints))
    yield DeferredSections(compute_details)


def _describe_outcome(target: TargetResult) -> Iterator[TextBlock]:
    candidate_text, row_text = format_count(target.candidates, "factor"), format_count(target.rows, "row")
    if not target.found_nothing:
        rule_text = format_count(target.rules, "rule")
        yield TextBlock(
            f"`{target.name}`: {rule_text} on {len(target.factors)} of {candidate_text}, from {row_text}."
        )
        return
    yield TextBlock(f"Found nothing among {candidate_text} that predicts `{target.name}` in {row_text}.")
    if target.factors:
        text = "On held-out rows the model is no better than a constant, so its factors may well be chance."
        yield TextBlock(text, is_continuation=True)


def _tabulate_errors(output: Variable, validation: ValidationResult) -> TableBlock:
    errors = {
        "rules": validation.error,
        "linear": validation.linear_error,
        "commonest label" if output.labels else "mean": validation.mean_error,
    }
    max_error = max(errors.values()) or 1.0
    header = ["model", f"{'wrong' if output.labels else 'RMSE'} on held-out rows"]
    rows: list[list[Any]] = [
        [name, TableCell(f"{error:.1%}" if output.labels else error, bar_fraction=error / max_error)]
        for name, error in errors.items()
    ]
    if metrics := validation.classification:
        header.append("log loss")
        log_losses = metrics.log_loss, metrics.linear_log_loss, metrics.mean_log_loss
        rows = [[*row, f"{log_loss:.3f}"] for row, log_loss in zip(rows, log_losses, strict=True)]
    return TableBlock(header, rows, "lmr")


def _describe_classifier(output: Variable, metrics: ClassificationMetrics) -> Iterator[DocumentBlock]:
    """Yield the AUC and the confusion matrix in `metrics`, for the labels of `output`."""
    if np.isfinite(metrics.auc):
        averaging_note = ", the mean of each label against the rest" * (len(output.labels) > 2)
        yield TextBlock(f"AUC on held-out rows: {metrics.auc:.3f}{averaging_note}. Chance gives 0.5.")
    if len(output.labels) <= MAX_TABULATED_LABELS:
        yield TableBlock(
            ["actual \\ predicted", *output.labels],
            [[label, *counts] for label, counts in zip(output.labels, metrics.confusion_matrix, strict=True)],
            caption="Confusion matrix of the held-out rows",
        )


def _describe_validation(output: Variable, validation: ValidationResult | None) -> Iterator[DocumentBlock]:
    if validation is None:
        yield TextBlock("The model was not validated, so its accuracy is unknown.")
        return
    if output.unit:
        yield TextBlock(f"The errors are in {output.unit}.", is_muted=True)
    values: dict[str, Any] = {
        "output": output,
        "actual": validation.actual,
        "predicted": validation.predicted,
    }
    caption = f"Each row is predicted by a model learned without it, in {validation.folds} folds."
    images = [render_image(caption, partial(plot_predictions, **values), 4.0)]
    if not output.labels:
        caption = "The errors of those predictions. They should show no pattern."
        images.append(render_image(caption, partial(plot_residuals, **values), 4.2))
    yield from make_gallery(images, has_captions=True)


def _describe_partial_dependences(
    structure: ResolvedRuleBase, target: TargetResult, table: Table
) -> list[DocumentBlock]:
    if not target.factors:
        return []
    dependences = compute_partial_dependences(
        structure, table, target.name, list(target.factors)[:MAX_DEPENDENCE_PLOTS]
    )
    means = np.concatenate([dependence.means.ravel() for dependence in dependences])
    finite_means = means[np.isfinite(means)]
    limits = (finite_means.min(), finite_means.max()) if len(finite_means) else None
    images = [
        render_image(
            f"The effect of {dependence.factor.name}",
            partial(plot_partial_dependence, dependence=dependence, limits=limits),
            2.9,
        )
        for dependence in dependences
    ]
    return [
        TextBlock(PARTIAL_DEPENDENCE_NOTE, is_muted=True),
        *make_gallery(images),
        *make_truncation_note(len(target.factors), MAX_DEPENDENCE_PLOTS, "factors"),
    ]


def _describe_search(
    title: str, report: MethodReport, *, has_plots: bool
) -> Iterator[DocumentSection | DeferredSections]:
    table = common.tabulate_records(report.rows, report.title)
    yield DocumentSection(title, [table])
    if report.conclusion:
        yield DocumentSection(title, [TextBlock(report.conclusion, is_continuation=True)])
    if has_plots and table.header:
        columns = dict(zip(table.header, map(list, zip(*table.rows, strict=True)), strict=True))
        yield DeferredSections(lambda: [DocumentSection(title, _plot_search(columns))])


def _plot_search(columns: dict[str, list[Any]]) -> list[DocumentBlock]:
    """Plot each float column of `columns` against the first column, if that contains integers."""
    (step, steps), *_ = columns.items()
    if len(steps) < 2 or not all(isinstance(cell, int) for cell in steps):
        return []
    draw_functions = {
        key: partial(plot_convergence, steps=steps, errors={key: np.array(cells, float)}, x=step, y=key)
        for key, cells in columns.items()
        if {type(cell) for cell in cells} - {type(None)} in ({float}, {np.float64})
    }
    return make_gallery([render_image(f"{key} by {step}", draw, 3.0) for key, draw in draw_functions.items()])
