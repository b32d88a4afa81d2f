"""Dispatch on the plot kind, for `System.plot` and `fuzzydsl plot`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from fuzzydsl.analysis.explaining.explanation import Explanation
from fuzzydsl.diagnostics import make_error
from fuzzydsl.names import NameIndex, format_name_list
from fuzzydsl.reporting.cross_sections import encode_fixed_inputs, find_plottable_inputs
from fuzzydsl.reporting.plots.answer import ANSWER_PANEL_SIZE, plot_answer
from fuzzydsl.reporting.plots.coverage import plot_coverage
from fuzzydsl.reporting.plots.figures import DEFAULT_PANEL_SIZE, create_panels
from fuzzydsl.reporting.plots.response import SURFACE_PANEL_SIZE, plot_response, plot_surface
from fuzzydsl.reporting.plots.terms import TERMS_PANEL_SIZE, plot_terms
from fuzzydsl.reporting.ranges import get_term_shapes, look_up_variable
from fuzzydsl.reporting.stateless import make_stateless
from fuzzydsl.system import System

MAX_PANEL_COUNT = 48

PlotRow = Mapping[str, Any] | Explanation | None
#: A function that draws one panel on its keyword argument `ax`.
DrawFunction = Callable[..., Axes]


def plot_system(
    system: System, kind: str, names: Sequence[str], at: PlotRow = None, ax: Axes | None = None
) -> Any:
    """Return a figure with the plot `kind` of `system`, with one panel per variable in `names`.

    `at` gives input values. With `ax`, a single panel is drawn on it and the caller's figure is returned.
    """
    if kind not in PLOT_KINDS:
        raise make_error(
            "unknown-plot", f"there is no plot of the kind `{kind}`", help=NameIndex(PLOT_KINDS).suggest(kind)
        )
    make_panels, panel_size = PLOT_KINDS[kind]
    draw_functions = make_panels(system, names, at)
    max_count = MAX_PANEL_COUNT if ax is None else 1
    if len(draw_functions) > max_count:
        message = f"the figure has room for {max_count} of the panels {format_name_list(draw_functions)}"
        raise make_error(
            "too-many-panels", message, help=f"name the {'variables' if max_count > 1 else 'one'} to plot"
        )
    axes = [ax] if ax else create_panels(len(draw_functions), panel_size, "3d" if kind == "surface" else None)
    for draw, panel_axes in zip(draw_functions.values(), axes, strict=True):
        draw(ax=panel_axes)
    return axes[0].figure


def _make_term_panels(system: System, names: Sequence[str], at: PlotRow) -> dict[str, DrawFunction]:
    structure = system.structure
    selected_names = [look_up_variable(structure, name).name for name in names]
    selected_names = selected_names or [
        name for name in structure.variables if get_term_shapes(structure, name)
    ]
    if not selected_names:
        raise make_error(
            "nothing-to-plot", "no variable has terms with a shape", help="plot the `response` instead"
        )
    if isinstance(at, Explanation):
        positions = {name: at[name].position for name in selected_names}
    else:
        positions = {**encode_fixed_inputs(make_stateless(structure), at or {})}
    return {name: partial(plot_terms, structure, name, at=positions.get(name)) for name in selected_names}


def _make_answer_panels(system: System, names: Sequence[str], at: PlotRow) -> dict[str, DrawFunction]:
    explanation = at if isinstance(at, Explanation) else system.explain(at or {})
    selected_names = [look_up_variable(system.structure, name).name for name in names] or list(
        explanation.outputs
    )
    if unconcluded_names := [name for name in selected_names if name not in explanation.inferences]:
        raise make_error(
            "nothing-to-plot",
            f"no rule concludes {format_name_list(unconcluded_names, 'or')}",
            help="name an output",
        )
    return {
        name: partial(plot_answer, system.structure, explanation.inferences[name]) for name in selected_names
    }


def _make_cross_section_panels(
    draw: DrawFunction, system: System, names: Sequence[str], at: PlotRow
) -> dict[str, DrawFunction]:
    structure = make_stateless(system.structure)
    variables = [look_up_variable(structure, name) for name in names]
    inputs = [variable.name for variable in variables if variable.role == "input"]
    outputs = [variable.name for variable in variables if variable.role != "input"]
    outputs = outputs or [v.name for v in structure.outputs if find_plottable_inputs(structure, v.name)]
    if isinstance(at, Explanation):
        explanations = at.inputs | at.steps
        at = {v.name: explanations[v.name].value for v in structure.inputs if v.name in explanations}
    return {
        name: partial(draw, system.structure, name, *inputs, at=at)
        for name in outputs or [structure.outputs[0].name]
    }


PLOT_KINDS: dict[
    str, tuple[Callable[[System, Sequence[str], PlotRow], dict[str, DrawFunction]], tuple[float, float]]
] = {
    "terms": (_make_term_panels, TERMS_PANEL_SIZE),
    "response": (partial(_make_cross_section_panels, plot_response), DEFAULT_PANEL_SIZE),
    "surface": (partial(_make_cross_section_panels, plot_surface), SURFACE_PANEL_SIZE),
    "answer": (_make_answer_panels, ANSWER_PANEL_SIZE),
    "coverage": (partial(_make_cross_section_panels, plot_coverage), DEFAULT_PANEL_SIZE),
}
