"""The live preview of a rule base: input controls, outputs, fired rules and a plot."""

import base64
import math
from asyncio import to_thread
from collections.abc import Callable, Mapping
from typing import Any

from nicegui import ui

from fuzzydsl.analysis.explaining.explanation import Explanation, VariableExplanation
from fuzzydsl.analysis.linguistic_approximation import DecodedValue
from fuzzydsl.diagnostics import FuzzyDSLError
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable
from fuzzydsl.reporting.cross_sections import find_plottable_inputs
from fuzzydsl.reporting.plots.figures import create_panels, get_plot_figure
from fuzzydsl.reporting.ranges import compute_plot_range
from fuzzydsl.reporting.stateless import make_stateless
from fuzzydsl.system import System
from fuzzydsl.workbench import rendering
from fuzzydsl.workbench.widgets.elements import DebouncedTask, add_container, add_html

#: Rendering a plot holds the GIL for about 0.1 s, so it waits until the slider stops.
PLOT_DEBOUNCE_SECONDS = 0.2
PLOT_SIZE_INCHES = (4.9, 3.0)
MIN_SLIDER_STEPS = 200


class PreviewPanel:
    """Input controls that update `values` in place, and the results for them.

    Each lagged value has a control too. `go_to_line` receives the line number of a clicked rule.
    """

    def __init__(self, values: dict[str, DecodedValue], go_to_line: Callable[[int], object]) -> None:
        self._values, self._controls = values, dict[str, _InputControl]()
        self._systems: tuple[System, System] | None = None
        self._request_outputs, self._request_plot = (
            DebouncedTask(self._update_outputs),
            DebouncedTask(self._update_plot, PLOT_DEBOUNCE_SECONDS),
        )
        with add_container("card inputs") as self._input_card:
            ui.label("Inputs").classes("heading")
            self._input_container = add_container("scroll padded stack")
        with add_container("outcome") as self._result_column:
            with add_container("card answers"):
                ui.label("Answer").classes("heading")
                self._outputs_view = add_html(classes="scroll padded")
            with add_container("card rules-fired"):
                ui.label("Rules that fired").classes("heading")
                self._fired_rules_view = add_html(
                    "", "scroll", lambda payload: go_to_line(payload["line"] or 1)
                )
            self._plot_panel = _PlotPanel(self._request_plot)

    def show_system(self, system: System) -> None:
        """Preview `system`, rebuilding the controls only if its inputs have changed."""
        stateless = make_stateless(system.structure)
        self._systems = system, system if stateless is system.structure else System(stateless)
        signatures = [
            (variable.name, variable.labels, variable.unit, compute_plot_range(stateless, variable.name))
            for variable in stateless.inputs
        ]
        if signatures != [control.signature for control in self._controls.values()]:
            with self._input_container.clear():
                self._controls = {
                    variable.name: _InputControl(stateless, variable, self._values, self._request_outputs)
                    for variable in stateless.inputs
                }
        for name, control in self._controls.items():
            # An input that is read only through lags does not affect the current row.
            control.container.visible = (
                name in stateless.referenced_names or name not in system.structure.referenced_names
            )
        self._plot_panel.update_options(stateless)
        self.mark_stale(False)
        self._request_outputs()

    def mark_stale(self, is_stale: bool) -> None:
        """Dim the preview if `is_stale`. It shows the last valid rules while the text has errors."""
        for element in (self._input_card, self._result_column):
            element.classes(add="stale") if is_stale else element.classes(remove="stale")

    def set_inputs(self, example: Mapping[str, DecodedValue]) -> None:
        """Set the controls to the values in `example`, ignoring names that have no control."""
        for name in example.keys() & self._controls.keys():
            self._controls[name].set_value(example[name])

    def _get_row(self) -> dict[str, DecodedValue]:
        return {name: self._values[name] for name in self._controls}

    async def _update_outputs(self) -> None:
        assert self._systems
        (original_system, system), controls = self._systems, self._controls
        self._request_plot()
        try:
            explanation, outputs_html, fired_rules_html = await to_thread(
                _explain_and_render, system, original_system, self._get_row()
            )
        except FuzzyDSLError as error:
            self._outputs_view.content, self._fired_rules_view.content = (
                rendering.render_macro("errors", error.diagnostics),
                "",
            )
            return
        self._outputs_view.content, self._fired_rules_view.content = outputs_html, fired_rules_html
        for name, control in controls.items():
            control.show_degrees(system.structure, explanation.inputs[name])

    async def _update_plot(self) -> None:
        if self._systems:
            await self._plot_panel.draw_plot(self._systems[0], self._get_row())


def _explain_and_render(
    system: System, original_system: System, row: dict[str, DecodedValue]
) -> tuple[Explanation, str, str]:
    explanation = system.explain(row)
    return (
        explanation,
        rendering.render_outputs(system.structure, original_system.structure, explanation),
        rendering.render_fired_rules(explanation),
    )


class _InputControl:
    """A select for a categorical input, or a number field and slider. An empty field is a missing value."""

    def __init__(
        self,
        structure: ResolvedRuleBase,
        variable: Variable,
        values: dict[str, DecodedValue],
        on_change: Callable[[], None],
    ) -> None:
        self._name, self._values, self._on_change = variable.name, values, on_change
        value_range = compute_plot_range(structure, variable.name)
        self.signature = variable.name, variable.labels, variable.unit, value_range
        self._rendered_state: object = None
        value = values[variable.name] = _choose_initial_value(
            variable, value_range, values.get(variable.name)
        )
        with add_container("control") as self.container:
            with add_container("line"):
                ui.label(variable.name).classes("name")
                self._fields = [self._make_field(variable, value)]
                self._fields[0].on_value_change(lambda event: self.set_value(event.value))
            self._chart = add_html()
            if value_range and not variable.labels:
                step = 10.0 ** math.floor(math.log10((value_range[1] - value_range[0]) / MIN_SLIDER_STEPS))
                slider = ui.slider(min=value_range[0], max=value_range[1], step=step, value=float(value or 0))
                # A slider clamps an assigned value, so only the user's own moves may set the input.
                slider.on(
                    "update:model-value", lambda event: self.set_value(event.args), [None], throttle=0.05
                )
                self._fields.append(slider)
            self._degrees_label = ui.label().classes("quiet")
        for field in self._fields:
            field.props["aria-label"] = variable.name

    @staticmethod
    def _make_field(variable: Variable, value: Any) -> Any:
        if variable.labels:
            return ui.select(list(variable.labels), value=value)
        return ui.number(value=value, format="%.12g", suffix=variable.unit)

    def set_value(self, value: DecodedValue) -> None:
        if value != self._values[self._name]:
            self._values[self._name] = value
            for field in self._fields:
                field.value = value
            self._on_change()

    def show_degrees(self, structure: ResolvedRuleBase, input_result: VariableExplanation) -> None:
        if not input_result.variable.labels and self._rendered_state != (structure, input_result.value):
            self._rendered_state = structure, input_result.value
            self._chart.content = rendering.render_input_chart(structure, input_result)
            self._degrees_label.text = rendering.format_degrees(input_result)


def _choose_initial_value(
    variable: Variable, value_range: tuple[float, float] | None, previous_value: DecodedValue
) -> DecodedValue:
    """Return the first valid one of `previous_value` and the default, else the midpoint or first label."""
    low, high = value_range or (-math.inf, math.inf)
    for value in (previous_value, variable.default):
        if value in variable.labels or (
            not variable.labels and isinstance(value, int | float) and low <= value <= high
        ):
            return value
    return (
        variable.labels[0] if variable.labels else float(f"{(low + high) / 2:.12g}") if value_range else 0.0
    )


class _PlotPanel:
    """A `System.plot` image of one output over one or two inputs."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        with add_container("card plot-panel"):
            with add_container("heading"):
                self._kind_select = ui.select(
                    {"response": "Response", "coverage": "Coverage"}, value="response"
                )
                self._output_select, self._x_select, self._y_select = (ui.select([]) for _ in range(3))
            self._image = add_html("Drawing…", "picture")
        selects_by_label = {
            "Plot": self._kind_select,
            "Output": self._output_select,
            "Across": self._x_select,
            "Up": self._y_select,
        }
        for name, select in selects_by_label.items():
            select.props(f'borderless options-dense aria-label="{name}"', remove="outlined")
            select.on_value_change(on_change)
        self._output_select.on_value_change(lambda: self.update_options(self._structure))

    def update_options(self, structure: ResolvedRuleBase) -> None:
        self._structure, outputs = structure, [variable.name for variable in structure.outputs]
        _set_options(self._output_select, {name: f"of {name}" for name in outputs}, outputs[0])
        names = [variable.name for variable in find_plottable_inputs(structure, self._output_select.value)]
        default_x, default_y, *_ = *names, "", ""
        _set_options(self._x_select, {name: f"over {name}" for name in names} or {"": ""}, default_x)
        _set_options(self._y_select, {name: f"and {name}" for name in names} | {"": "alone"}, default_y)
        self._output_select.visible, self._y_select.visible = len(outputs) > 1, len(names) > 1

    async def draw_plot(self, system: System, row: dict[str, DecodedValue]) -> None:
        names = filter(
            None,
            [self._output_select.value, self._x_select.value, self._y_select.value * self._y_select.visible],
        )
        try:
            self._image.content = await to_thread(
                _render_plot, system, self._kind_select.value, list(names), row
            )
        except FuzzyDSLError as error:
            self._image.content = rendering.render_macro("prose", error.diagnostics[0].message)


def _set_options(select: ui.select, options: dict[str, str], default: str) -> None:
    if options != select.options:
        select.set_options(
            options, value=select.value if select.value and select.value in options else default
        )


def _render_plot(system: System, kind: str, names: list[str], row: dict[str, DecodedValue]) -> str:
    [ax] = create_panels(1, PLOT_SIZE_INCHES)
    system.plot(kind, *names, at=row, ax=ax)
    content = base64.b64encode(get_plot_figure(ax).render("svg")).decode()
    return f'<img alt="The {kind} of the rules" src="data:image/svg+xml;base64,{content}">'
