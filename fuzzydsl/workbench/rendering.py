"""Render the HTML that is updated during a slider drag or a job, for which Matplotlib is too slow.

User text is inserted only by the templates, which escape it.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from fuzzydsl.analysis.explaining.explanation import Explanation, InferenceExplanation, VariableExplanation
from fuzzydsl.analysis.linguistic_approximation import format_value, format_with_unit
from fuzzydsl.arrays import Array
from fuzzydsl.model.nodes import OperatorCall
from fuzzydsl.model.rulebase import RuleBase
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Term, Variable
from fuzzydsl.plugins.registry import Registry
from fuzzydsl.reporting.html import get_template_environment
from fuzzydsl.reporting.plots.style import BLUE, format_axis_label, get_colour
from fuzzydsl.reporting.plots.terms import sample_term_curves
from fuzzydsl.reporting.ranges import compute_plot_range, get_term_shapes

#: The width and height of a chart's SVG view box.
VIEWBOX_SIZE = 1000
#: The width of a character, in percent of the narrowest chart.
CHARACTER_WIDTH_PERCENT = 2.7
#: Above these term counts, a chart omits the labels, or is omitted itself.
MAX_LABELLED_TERMS, MAX_DRAWN_TERMS = 7, 40
MAX_FIRED_RULES, MAX_FACTORS, MAX_POINTS = 64, 9, 400


class SvgCurve(NamedTuple):
    """A polyline with SVG `points`, a `colour` and an optional label `name`."""

    points: str
    colour: str
    #: A class in the style sheet: `line`, `faint`, `area` or `stem`.
    css_class: str = "line"
    name: str = ""
    #: The position of the label, in percent of the width.
    label_percent: float = 0.0


class SvgChart(NamedTuple):
    """The `curves` over `x_range`, with an optional vertical line at `marker`."""

    x_range: tuple[float, float]
    curves: Sequence[SvgCurve]
    marker: float | None = None

    def to_percent(self, x: float) -> float:
        """Return the position of `x` as a percentage of the width, clipped to the chart."""
        return round(float(np.interp(x, self.x_range, (0, 100))), 2)


#: Term charts by rule base and variable, so that a slider move does not recompute them.
_term_chart_cache = WeakKeyDictionary[ResolvedRuleBase, dict[str, SvgChart | None]]()


def render_macro(macro: str, *arguments: Any) -> str:
    """Render the `macro` of templates/macros.html with `arguments`."""
    return str(getattr(_get_environment().get_template("macros.html").module, macro)(*arguments))


def render_input_chart(structure: ResolvedRuleBase, input_result: VariableExplanation) -> str:
    """Render the terms of an input of `structure`, with a marker at the value of `input_result`."""
    terms = _get_terms_chart(structure, input_result.name)
    return render_macro("chart", terms._replace(marker=input_result.position), False) if terms else ""


def format_degrees(input_result: VariableExplanation) -> str:
    """Format the three highest membership degrees of `input_result`, omitting those that round to 0."""
    top_degrees = sorted(input_result.degrees.items(), key=lambda pair: -pair[1])[:3]
    return ", ".join(f"{term} {degree:.2f}" for term, degree in top_degrees if degree >= 0.005)


def render_outputs(structure: ResolvedRuleBase, original: ResolvedRuleBase, explanation: Explanation) -> str:
    """Render the outputs of `explanation`. `structure` is `original` with its lags replaced by inputs."""
    output_views = [
        {
            "name": _format_output_title(original.variables[name], inference.variable),
            "answer": inference,
            "value": "no answer"
            if inference.value is None
            else format_with_unit(inference.variable, inference.value),
            "chart": None if inference.variable.labels else _build_output_chart(structure, inference),
        }
        for name, inference in explanation.outputs.items()
    ]
    return render_macro("answers", output_views, explanation.notes)


def render_fired_rules(explanation: Explanation) -> str:
    """Render the fired rules of `explanation`: outputs first, then their dependencies in reverse order.

    `MAX_FIRED_RULES` is divided among the variables.
    """
    variable_results = explanation.outputs | dict(reversed(explanation.inferences.items()))
    return render_macro(
        "fired", list(variable_results.values()), max(3, MAX_FIRED_RULES // len(variable_results))
    )


def render_training_progress(
    losses: Sequence[float], terms: Mapping[str, Sequence[OperatorCall]], registry: Registry
) -> str:
    """Render the curve of `losses`, and the first factors' `terms` with the shapes of `registry`."""
    finite_losses = np.array([loss for loss in losses if np.isfinite(loss)])
    loss_chart = None
    if len(finite_losses) > 1:
        step_indices = np.unique(np.linspace(0, len(finite_losses) - 1, MAX_POINTS).astype(int))
        heights = 0.05 + 0.9 * (finite_losses[step_indices] - finite_losses.min()) / (
            np.ptp(finite_losses) or 1
        )
        loss_chart = SvgChart(
            (1, len(finite_losses)),
            [SvgCurve(_format_polyline(step_indices + 1, heights, (1, len(finite_losses))), BLUE)],
        )
    variables = [
        Variable(
            role="input",
            name=name,
            terms=tuple(Term(name=str(index), shape=shape) for index, shape in enumerate(shapes)),
        )
        for name, shapes in list(terms.items())[:MAX_FACTORS]
    ]
    structure = ResolvedRuleBase(RuleBase(statements=tuple(variables)), registry)
    charts = {
        variable.name: _build_terms_chart(structure, variable.name, has_labels=False)
        for variable in variables
    }
    return render_macro(
        "learning",
        loss_chart,
        finite_losses.tolist(),
        {name: chart for name, chart in charts.items() if chart},
    )


def _format_output_title(original: Variable, stateless: Variable) -> str:
    is_relative = original.transform != stateless.transform
    return format_axis_label(original, transformed=True) if is_relative else original.name


def _get_terms_chart(structure: ResolvedRuleBase, name: str) -> SvgChart | None:
    charts = _term_chart_cache.setdefault(structure, {})
    if name not in charts:
        charts[name] = _build_terms_chart(structure, name, has_labels=True)
    return charts[name]


def _build_terms_chart(structure: ResolvedRuleBase, name: str, *, has_labels: bool) -> SvgChart | None:
    if not (
        0 < len(get_term_shapes(structure, name)) <= MAX_DRAWN_TERMS
        and (x_range := compute_plot_range(structure, name))
    ):
        return None
    term_outlines, chart = sample_term_curves(structure, name, *x_range), SvgChart(x_range, ())
    has_labels = has_labels and len(term_outlines) <= MAX_LABELLED_TERMS
    curves = [
        SvgCurve(
            _format_polyline(term.x, term.degree, x_range),
            get_colour(index),
            "line",
            term.name * has_labels,
            chart.to_percent(term.peak),
        )
        for index, term in enumerate(term_outlines)
    ]
    return SvgChart(x_range, list(_drop_overlapping_labels(curves)))


def _drop_overlapping_labels(curves: Sequence[SvgCurve]) -> Iterator[SvgCurve]:
    """Yield `curves` by peak position, without each label that would overlap the previous one."""
    previous_end = -CHARACTER_WIDTH_PERCENT
    for curve in sorted(curves, key=lambda curve: curve.label_percent):
        width = min(CHARACTER_WIDTH_PERCENT * len(curve.name), 110 / len(curves))
        centre = min(max(curve.label_percent, width / 2), 100 - width / 2)
        is_visible = centre - width / 2 >= previous_end - CHARACTER_WIDTH_PERCENT
        previous_end = centre + width / 2 if is_visible else previous_end
        yield curve._replace(name=curve.name * is_visible)


def _build_output_chart(structure: ResolvedRuleBase, inference: InferenceExplanation) -> SvgChart | None:
    """Chart the aggregated set of `inference` over its terms, or else each rule's consequent value."""
    if inference.aggregated:
        (x, degree), terms = inference.aggregated, _get_terms_chart(structure, inference.name)
        x_range = terms.x_range if terms else (x[0], x[-1])
        area = _format_polyline(np.r_[x[0], x, x[-1]], np.r_[0, degree / max(1, degree.max()), 0], x_range)
        background_curves = [curve._replace(css_class="faint") for curve in (terms.curves if terms else ())]
        return SvgChart(x_range, [*background_curves, SvgCurve(area, BLUE, "area")], inference.position)
    # The amounts of a sum are not positions on the output's axis.
    stems = [
        (rule.proposal, rule.strength)
        for rule in (() if structure.is_additive(inference.name) else inference.rules)
        if rule.proposal is not None and np.isfinite(rule.proposal)
    ]
    positions = [*(inference.variable.range or ()), *(position for position, _ in stems), inference.position]
    if (
        len(
            finite_positions := {
                position for position in positions if position is not None and np.isfinite(position)
            }
        )
        < 2
    ):
        return None
    x_range, max_strength = (
        (min(finite_positions), max(finite_positions)),
        max((strength for _, strength in stems), default=0) or 1,
    )
    curves = [
        SvgCurve(
            _format_polyline(np.array([position, position]), np.array([0, strength / max_strength]), x_range),
            BLUE,
            "stem",
        )
        for position, strength in stems[:MAX_POINTS]
    ]
    return SvgChart(x_range, curves, inference.position)


def _format_polyline(x: Array, y: Array, x_range: tuple[float, float]) -> str:
    """Format `x` and `y` (in [0, 1]) as SVG polyline points, omitting collinear interior points."""
    svg_x, svg_y = np.interp(x, x_range, (0, VIEWBOX_SIZE)), VIEWBOX_SIZE * (1 - np.nan_to_num(y))
    is_corner = np.abs(np.diff(np.arctan2(np.diff(svg_y), np.diff(svg_x)))) > 1e-6
    is_kept = np.r_[True, is_corner, True]
    return " ".join(f"{a:.0f},{b:.0f}" for a, b in zip(svg_x[is_kept], svg_y[is_kept], strict=True))


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fuzzydsl.workbench"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {**get_template_environment().filters, "format_number": format_value}
    return environment
