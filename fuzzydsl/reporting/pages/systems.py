"""The document for a rule file, and a system's card in a notebook."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from fuzzydsl.analysis.checking.checker import CheckResult, check_rule_base
from fuzzydsl.diagnostics import Diagnostic
from fuzzydsl.language.printer import print_operator_call
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.reporting.blocks import (
    DocumentBlock,
    DocumentSection,
    EmbeddedImage,
    TableBlock,
    TextBlock,
    make_gallery,
    make_lead,
    render_image,
)
from fuzzydsl.reporting.cross_sections import find_plottable_inputs
from fuzzydsl.reporting.document import Document
from fuzzydsl.reporting.pages import common
from fuzzydsl.reporting.plots.coverage import plot_coverage
from fuzzydsl.reporting.plots.response import plot_response
from fuzzydsl.reporting.stateless import make_stateless
from fuzzydsl.system import System

MAX_RESPONSE_PLOTS, MAX_COVERAGE_PLOTS = 12, 2
CARD_LIMITS = {"variables": 12, "terms": 6, "rules": 15}


def describe_system(system: System, table: Any = None, name: str | None = None) -> Document:
    """Describe `system`, with the findings on the rows of `table`. `name` is the title if it has none."""
    structure, result = system.structure, check_rule_base(system.structure, table)
    return Document(
        system.name or name or "Fuzzy rules",
        [
            make_lead(f"{_summarise_system(system)} Checked: {result.summary}."),
            describe_findings(structure, result),
            common.describe_diagnostics(system.notices),
            common.describe_variables(structure),
            common.describe_terms(structure),
            DocumentSection("Response", _describe_responses(structure, result)),
            DocumentSection("Settings", _tabulate_settings(system)),
            common.describe_rules(system, show_line_numbers=True),
        ],
    )


def make_system_card(system: System) -> Document:
    """Summarise `system` without checking or evaluating it, because a notebook calls this implicitly."""
    return Document(
        system.name or "Fuzzy rules",
        [
            make_lead(_summarise_system(system)),
            common.describe_variables(system.structure, CARD_LIMITS["variables"]),
            common.describe_terms(system.structure, max_count=CARD_LIMITS["terms"]),
            common.describe_rules(system, max_count=CARD_LIMITS["rules"], include_source=False),
        ],
    )


def describe_findings(structure: ResolvedRuleBase, result: CheckResult) -> DocumentSection:
    """Return the "Findings" section for `result`, with plots of the uncovered regions of `structure`."""
    images = list(_render_coverage_plots(structure, result.diagnostics))
    return DocumentSection(
        "Findings", [*common.list_diagnostics(result.diagnostics), *make_gallery(images, has_captions=True)]
    )


def _summarise_system(system: System) -> str:
    header = system.base.header
    description = f"{header.description.rstrip('.')}. " if header and header.description else ""
    return f"{description}It has {common.format_system_size(system)}."


def _render_coverage_plots(
    structure: ResolvedRuleBase, diagnostics: Sequence[Diagnostic]
) -> Iterator[EmbeddedImage]:
    """Yield cross-sections through the examples of uncovered regions, over the inputs that bound them."""
    stateless_base, plotted_keys = make_stateless(structure), set[tuple[str, ...]]()
    for diagnostic in diagnostics:
        if diagnostic.code != "uncovered" or len(plotted_keys) == MAX_COVERAGE_PLOTS:
            continue
        output, region = diagnostic.details["outputs"][0], diagnostic.details["region"]
        plottable_inputs = sorted(
            find_plottable_inputs(stateless_base, output), key=lambda variable: variable.name not in region
        )
        names = (output, *(variable.name for variable in plottable_inputs[:2]))
        if plottable_inputs and names not in plotted_keys:
            plotted_keys.add(names)
            example_inputs = {
                k: v
                for k, v in diagnostic.details["example"].items()
                if stateless_base.variables[k].role == "input"
            }
            caption = f"Where no rule fires for `{output}`. The dot is the example in a finding."
            yield render_image(caption, partial(plot_coverage, structure, *names, at=example_inputs), 3.9)


def _describe_responses(structure: ResolvedRuleBase, result: CheckResult) -> list[DocumentBlock]:
    """Plot each output over its first two inputs, and then over each input, up to `MAX_RESPONSE_PLOTS`."""
    stateless_base = make_stateless(structure)
    plottable_inputs = {
        v.name: [source.name for source in find_plottable_inputs(stateless_base, v.name)]
        for v in stateless_base.outputs
    }
    pairs = [(output, *inputs[:2]) for output, inputs in plottable_inputs.items() if inputs]
    singles = [
        (output, name) for output, inputs in plottable_inputs.items() if len(inputs) > 1 for name in inputs
    ]
    selected = sorted(
        [*pairs, *singles][:MAX_RESPONSE_PLOTS], key=lambda names: list(plottable_inputs).index(names[0])
    )
    limits = {
        output_range.variable.name: (output_range.low, output_range.high)
        for output_range in result.output_ranges
        if output_range.variable.transform != "log"
    }

    def draw(names: tuple[str, ...], ax: Axes) -> None:
        plot_response(structure, *names, ax=ax)
        if len(names) == 2 and names[0] in limits:  # A shared scale makes the inputs comparable.
            ax.update_datalim([(0, limit) for limit in limits[names[0]]], updatex=False)
            ax.autoscale_view(scalex=False)

    images = [
        render_image(f"{names[0]} over {' and '.join(names[1:])}", partial(draw, names), 3.6)
        for names in selected
    ]
    range_blocks = [
        TextBlock(f"{text[0].upper()}{text[1:]}.")
        for text in map(str, result.output_ranges[:MAX_RESPONSE_PLOTS])
    ]
    return [*range_blocks, *make_gallery(images)]


def _tabulate_settings(system: System) -> list[DocumentBlock]:
    """Tabulate the effective operators of `system`, including defaults, and its `ABOUT` metadata."""
    structure, rows = system.structure, list[tuple[str, str, str]]()
    has_set_consequents = any(structure.get_consequent_kind(name) == "sets" for name in structure.consequents)
    numeric_names = [
        name for name in structure.consequents if structure.get_consequent_kind(name) != "labels"
    ]
    blocks = list(dict.fromkeys(system.base.rule_blocks))
    scopes: dict[str, Sequence[str | None]] = {
        "tnorm": blocks,
        "snorm": blocks,
        "implication": blocks if has_set_consequents else [],
        "negation": [None]
        * any(setting.kind == "negation" for use in system.base.uses for setting in use.settings),
        "aggregation": list(structure.consequents),
        "defuzzifier": numeric_names,
    }
    for kind, names in scopes.items():
        scopes_by_choice: dict[str, list[str]] = {}
        for scope in names:
            scopes_by_choice.setdefault(print_operator_call(structure.get_setting(kind, scope)), []).append(
                scope or "other rules"
            )
        rows += [
            (kind, choice, ", ".join(choice_scopes) if len(scopes_by_choice) > 1 else "all")
            for choice, choice_scopes in scopes_by_choice.items()
        ]
    about = [
        (key, value if isinstance(value, str) else f"{value:.12g}") for key, value in system.about.items()
    ]
    tables = [TableBlock(["operator", "choice", "for"], rows, "l"), TableBlock(["about", ""], about, "l")]
    return [table for table in tables if table.rows]
