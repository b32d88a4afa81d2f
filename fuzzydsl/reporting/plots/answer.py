"""Plot the inference for one row: the aggregated set, proposals, contributions, or the labels' supports."""

import numpy as np
from matplotlib.axes import Axes

from fuzzydsl.analysis.explaining.explanation import InferenceExplanation
from fuzzydsl.analysis.linguistic_approximation import format_value, format_with_unit
from fuzzydsl.language.printer import print_condition
from fuzzydsl.model.formulas import iter_references
from fuzzydsl.model.rules import Assignment, Rule
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.names import format_count
from fuzzydsl.reporting.plots import style
from fuzzydsl.reporting.plots.figures import create_panels
from fuzzydsl.reporting.plots.heatmaps import LegendEntries
from fuzzydsl.reporting.plots.terms import annotate_peaks, configure_degree_axes, sample_term_curves

ANSWER_PANEL_SIZE = (6.4, 3.0)
MAX_LABEL_COUNT = 12
MAX_CONTRIBUTION_COUNT = 9


def plot_answer(
    structure: ResolvedRuleBase, inference: InferenceExplanation, *, ax: Axes | None = None
) -> Axes:
    """Plot `inference`, an entry of `Explanation.inferences` for `structure`, on `ax` or a new figure."""
    ax = ax or create_panels(1, ANSWER_PANEL_SIZE)[0]
    if inference.variable.labels:
        _draw_label_supports(ax, inference)
        return ax
    if structure.is_additive(inference.name) and inference.rules:
        _draw_contributions(ax, inference)
        return ax
    entries = (
        _draw_aggregated_set(ax, structure, inference)
        if inference.aggregated
        else _draw_proposals(ax, inference)
    )
    if inference.position is None:
        line = ax.plot([], [], linestyle="")[0]
    else:
        line = ax.axvline(inference.position, color=style.ORANGE, linewidth=2.2, zorder=4)
    style.add_legend(ax, [(line, _format_result(inference)), *entries])
    return ax


def _format_result(inference: InferenceExplanation) -> str:
    if inference.value is None:
        return "no answer" if inference.rules else "no rule fires: no answer"
    result = f"{inference.name} = {format_with_unit(inference.variable, inference.value)}"
    return result if inference.rules else f"no rule fires: {result}"


def _draw_aggregated_set(
    ax: Axes, structure: ResolvedRuleBase, inference: InferenceExplanation
) -> LegendEntries:
    assert inference.aggregated
    x, degree = inference.aggregated
    curves = sample_term_curves(structure, inference.name, x[0], x[-1])
    for curve in curves:
        ax.plot(curve.x, curve.degree, color=style.LIGHT_COLOUR, linewidth=1, dashes=(3, 2))
    area = ax.fill_between(x, degree, facecolor=(style.BLUE, 0.35), edgecolor=style.BLUE, linewidth=1.5)
    x_limits = [x[0], x[-1], x[0] if inference.position is None else inference.position]
    configure_degree_axes(ax, min(x_limits), max(x_limits))
    if degree.max() > 1:  # Sum aggregation can exceed 1.
        ax.set_ylim(0, degree.max() * 1.06)
        ax.set_yticks(
            ticks := np.linspace(0, np.floor(degree.max()), 3), [format_value(tick) for tick in ticks]
        )
    style.decorate_axes(ax, style.format_axis_label(inference.variable, transformed=True), "degree")
    annotate_peaks(ax, curves, style.MUTED_COLOUR)
    return [(area, "what the rules conclude")] if inference.rules else []


def _draw_proposals(ax: Axes, inference: InferenceExplanation) -> LegendEntries:
    proposals = np.array([rule.proposal for rule in inference.rules], dtype=float)
    strengths = np.array([rule.strength for rule in inference.rules])
    ax.vlines(proposals, 0, strengths, color=style.BLUE, linewidth=1.5)
    (markers,) = ax.plot(proposals, strengths, "o", color=style.BLUE, markersize=5)
    visible_positions = [
        *(inference.variable.range or ()),
        *([] if inference.position is None else [inference.position]),
    ]
    ax.update_datalim([(x, 0) for x in visible_positions])
    ax.autoscale_view()
    ax.set_ylim(0, 1.08 * (strengths.max(initial=0) or 1))
    style.decorate_axes(ax, style.format_axis_label(inference.variable, transformed=True), "strength")
    return [(markers, "what each rule proposes")] if inference.rules else []


def _draw_contributions(ax: Axes, inference: InferenceExplanation) -> None:
    """Draw a waterfall of the largest contributions, which ends at their sum."""
    rules, other_rules = inference.rules[:MAX_CONTRIBUTION_COUNT], inference.rules[MAX_CONTRIBUTION_COUNT:]
    labels = [_describe_condition(fired.rule) for fired in rules]
    amounts = [fired.contribution or 0.0 for fired in rules]
    if other_rules:
        labels.append(format_count(len(other_rules), "more rule"))
        amounts.append(sum(fired.contribution or 0.0 for fired in other_rules))
    widths = np.nan_to_num(amounts, posinf=0, neginf=0)
    colours = [style.BLUE if width >= 0 else style.ORANGE for width in widths]
    bars = ax.barh(range(len(labels)), widths, 0.6, left=np.cumsum(widths) - widths, color=colours)
    ax.bar_label(bars, list(map(format_value, amounts)), padding=3, fontsize=style.SMALL_FONT)
    if inference.position is not None:
        ax.axvline(inference.position, color=style.MUTED_COLOUR, linewidth=1, dashes=(3, 2), zorder=0)
    ax.use_sticky_edges = False
    ax.margins(x=0.12)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    style.set_category_ticks(ax, "y", labels)
    axis_label = style.format_axis_label(inference.variable, transformed=True)
    style.decorate_axes(ax, axis_label, title=_format_result(inference), grid="x")


def _describe_condition(rule: Rule) -> str:
    """Return the label or condition of `rule`, or for `ALWAYS` the variables that its formulas read."""
    if rule.condition is not None:
        return rule.label or print_condition(rule.condition)
    formulas = [conclusion.formula for conclusion in rule.conclusions if isinstance(conclusion, Assignment)]
    names = dict.fromkeys(reference.name for formula in formulas for reference, _ in iter_references(formula))
    return rule.label or ", ".join(names) or "ALWAYS"


def _draw_label_supports(ax: Axes, inference: InferenceExplanation) -> None:
    supports = inference.degrees or dict.fromkeys(inference.variable.labels, 0.0)
    top_labels = sorted(supports, key=lambda label: -supports[label])[:MAX_LABEL_COUNT]
    labels = [label for label in supports if label in top_labels]
    colours = [style.ORANGE if label == inference.value else style.BLUE for label in labels]
    bars = ax.barh(range(len(labels)), [supports[label] for label in labels], 0.6, color=colours)
    ax.bar_label(
        bars, [format_value(supports[label], 3) for label in labels], padding=3, fontsize=style.SMALL_FONT
    )
    ax.set_xlim(0, 1.12 * max(1, *supports.values()))
    ax.set_ylim(len(labels) - 0.5, -0.5)
    style.set_category_ticks(ax, "y", labels)
    quantity = "support" if inference.scores is None else "probability"
    style.decorate_axes(ax, quantity, title=_format_result(inference), grid="x")
