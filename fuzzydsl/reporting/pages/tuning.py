"""The document for `tune`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from fuzzydsl.language.printer import print_formula, print_operator_call
from fuzzydsl.learning.optimisation.population import tabulate_population
from fuzzydsl.learning.tune.dataset import read_actual_outputs
from fuzzydsl.learning.tune.tune import TuneResult
from fuzzydsl.model.variables import Term
from fuzzydsl.names import format_count
from fuzzydsl.reporting.blocks import (
    MAX_REPORT_ROWS,
    DeferredSections,
    DocumentBlock,
    DocumentSection,
    EmbeddedImage,
    TableBlock,
    TableCell,
    make_gallery,
    make_lead,
    render_image,
)
from fuzzydsl.reporting.document import Document
from fuzzydsl.reporting.pages import common
from fuzzydsl.system import System
lazy from fuzzydsl.analysis.checking.checker import check_rule_base
lazy from fuzzydsl.loading import parse
lazy from fuzzydsl.reporting.pages.systems import describe_findings
lazy from fuzzydsl.reporting.partial_dependence import evaluate_variables
lazy from fuzzydsl.reporting.plots.learning import plot_convergence, plot_predictions
lazy from fuzzydsl.tables import Table


def describe_tuning(
    result: TuneResult, table: Table | None = None, before: System | None = None, name: str | None = None
) -> Document:
    """Describe `result` for the file `name`.

    In the report, `table` adds predicted against actual values, and the system `before` shows what changed.
    """

    def compute_details() -> Iterator[DocumentSection]:
        generation = result.generation
        yield make_lead(
            f"Generation {generation:,} was kept." if generation else "Nothing did better than the start."
        )
        # Parsed again, so that findings quote the lines of the tuned file and not those of its source.
        system = parse(str(result.system), registry=result.system.registry)
        images = [
            _render_convergence_plot(result),
            *(_render_prediction_plots(system, table, before) if table else ()),
        ]
        yield DocumentSection("Errors", make_gallery(images, has_captions=True))
        yield common.describe_diagnostics(result.notices)
        yield describe_findings(system.structure, check_rule_base(system.structure))
        yield common.describe_terms(system.structure, before.structure if before else None)
        yield DocumentSection("Terms", _tabulate_term_changes(before, system) if before else [])
        if result.population:
            caption = "The last generation. Fitness is the training error, so lower is better."
            yield DocumentSection(
                "Population", [common.tabulate_records(tabulate_population(result.population), caption)]
            )
        yield common.describe_rules(system, show_line_numbers=True)

    parameters = format_count(result.parameters, "parameter")
    generations = format_count(len(result.history) - 1, "generation")
    return Document(
        f"Tuning {result.system.name or name or 'the rules'}",
        [
            DocumentSection("Errors", [_tabulate_errors(result)]),
            make_lead(f"Tuned {parameters} for {generations}, until {result.reason}."),
            DeferredSections(compute_details),
        ],
    )


def _tabulate_errors(result: TuneResult) -> TableBlock:
    rows: list[list[Any]] = []
    groups = (f"{result.training_rows:,} training", f"{result.held_out_rows:,} held out")
    for name, errors in result.before.items():
        measure = common.get_error_name(result.system.structure, name, result.criterion)
        for group, before, after in zip(groups, errors, result.after[name], strict=True):
            if before is not None and after is not None:
                css_class = "good" if after < before else "bad" if after > before else ""
                change = TableCell(f"{after / before - 1:+.0%}" if before > 0 else None, css_class)
                rows.append([name, measure, group, before, after, change])
    return TableBlock(
        ["output", "error", "rows", "before", "after", "change"], rows, "lllr", detail_column_count=1
    )


def _render_convergence_plot(result: TuneResult) -> EmbeddedImage:
    generations, training, held_out = zip(*result.history, strict=True)
    errors = {"training": np.array(training)}
    if result.held_out_rows:
        errors["held out"] = np.array(held_out, dtype=float)
    first, *others = (result.system.structure.variables[name] for name in result.before)
    error_name = common.get_error_name(result.system.structure, first.name, result.criterion)
    measure = "relative error" if others else error_name if first.labels else f"{error_name} of {first.name}"
    draw = partial(
        plot_convergence,
        steps=generations,
        errors=errors,
        x="generation",
        y=measure,
        selected_step=result.generation,
    )
    return render_image("The error of the best candidate so far.", draw, 4.2)


def _render_prediction_plots(system: System, table: Table, before: System | None) -> Iterator[EmbeddedImage]:
    actual = dict(list(read_actual_outputs(system, table).items())[: common.MAX_PLOT_COUNT])
    predictions = evaluate_variables(system.structure, table, list(actual))
    previous_predictions = evaluate_variables(before.structure, table, list(actual)) if before else {}
    for name, values in actual.items():
        output = system.structure.variables[name]
        draw = partial(
            plot_predictions,
            output=output,
            actual=values,
            predicted=predictions[name],
            before=previous_predictions.get(name),
        )
        yield render_image("Predicted against actual, for training and held-out rows together.", draw, 4.2)


def _tabulate_term_changes(before: System, after: System) -> list[DocumentBlock]:
    rows = [
        (variable, name, TableCell(old, "code"), TableCell(new, "code"))
        for (variable, name), term in after.structure.terms.items()
        if (old := _format_term_definition(before.structure.terms[variable, name]))
        != (new := _format_term_definition(term))
    ]
    header = ["variable", "term", "before", "after"]
    return (
        [TableBlock(header, rows, "l", html_row_limit=MAX_REPORT_ROWS, row_noun="terms that moved")]
        if rows
        else []
    )


def _format_term_definition(term: Term) -> str:
    if term.formula:
        return print_formula(term.formula)
    assert term.shape
    return print_operator_call(
        term.shape.copy_with(
            parameters=tuple(float(f"{parameter:.6g}") for parameter in term.shape.parameters)
        )
    )
