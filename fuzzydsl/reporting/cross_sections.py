"""A cross-section of a rule base: one output over one or two inputs, with the other inputs fixed."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fuzzydsl.analysis.linguistic_approximation import decode_value, format_with_unit
from fuzzydsl.arrays import Array, Mask
from fuzzydsl.diagnostics import make_error
from fuzzydsl.engine import Evaluator, MaxRuleStrength, Query, VariableValue, compile_queries, encode_scalar
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable
from fuzzydsl.names import NameIndex, format_name_list
from fuzzydsl.reporting.ranges import compute_plot_range, look_up_variable, make_sample_points
from fuzzydsl.reporting.stateless import make_stateless

#: The number of uniform points on a curve, and the minimum and maximum per side of a heatmap.
CURVE_POINT_COUNT, MIN_GRID_SIZE, MAX_GRID_SIZE = 400, 60, 160
#: A heatmap's resolution is reduced if its point count times the rule count would exceed this.
MAX_RULE_EVALUATIONS = 5e7
MAX_CAPTION_INPUTS = 6
MAX_STRENGTH_KEY = ("strongest",)


class ResponseGrid(NamedTuple):
    """An evaluated cross-section. The arrays have one axis per input, and a label is its index."""

    coordinates: list[Array]
    values: Array
    #: Where no rule fires for the output, or where it is missing because none fires for a dependency.
    uncovered_mask: Mask
    #: The maximum rule strength, or None unless `include_strengths` was set.
    max_strengths: Array | None


class CrossSection:
    """A cross-section of `structure`. `names` may select the output and the varying inputs.

    `at` fixes input values. The other inputs are fixed at their `DEFAULT`, or else at the middle of their
    range.
    """

    def __init__(
        self, structure: ResolvedRuleBase, names: Sequence[str] = (), at: Mapping[str, Any] | None = None
    ) -> None:
        self.structure = make_stateless(structure)
        named_variables = list(
            {v.name: v for v in (look_up_variable(self.structure, name) for name in names)}.values()
        )
        outputs = [
            variable for variable in named_variables if variable.role != "input"
        ] or self.structure.outputs[:1]
        #: The output as declared, including its `AS` transform.
        self.output = structure.variables[_get_single_output(outputs).name]
        self._dependencies = find_dependencies(self.structure, self.output.name)
        #: The encoded values of the inputs in `at`.
        self.specified_values = encode_fixed_inputs(self.structure, at or {})
        self.inputs = [
            variable for variable in named_variables if variable.role == "input"
        ] or self._select_free_inputs()
        self._check_inputs()
        self.fixed_values = {
            v.name: self.specified_values.get(v.name, self._get_default_value(v))
            for v in self.structure.inputs
        }

    @property
    def caption(self) -> str:
        """The values of the fixed inputs on which the output depends."""
        fixed_inputs = [
            v for v in self.structure.inputs if v.name in self._dependencies and v not in self.inputs
        ]
        assignments = [
            f"{v.name} = {format_with_unit(v, decode_value(v, self.fixed_values[v.name]))}"
            for v in fixed_inputs
        ]
        if len(assignments) > MAX_CAPTION_INPUTS:
            assignments[MAX_CAPTION_INPUTS - 1 :] = [f"and {len(assignments) - MAX_CAPTION_INPUTS + 1} more"]
        return f"Held: {', '.join(assignments)}" if assignments else ""

    @property
    def point(self) -> list[float] | None:
        """The specified values of the varying inputs, or None unless all of them are specified."""
        coordinates = [self.specified_values.get(variable.name, math.nan) for variable in self.inputs]
        return None if any(map(math.isnan, coordinates)) else coordinates

    def evaluate_grid(self, *, include_strengths: bool = False) -> ResponseGrid:
        """Evaluate the output on a grid, with the maximum rule strength if `include_strengths`."""
        coordinates = list(map(self._make_coordinates, self.inputs))
        grids = np.meshgrid(*coordinates, indexing="ij")
        columns = self.fixed_values | {
            v.name: grid.ravel() for v, grid in zip(self.inputs, grids, strict=True)
        }
        evaluator = _compile_evaluator(self.structure, self.output.name, include_strengths)
        results, row_flags = evaluator([columns[name] for name in evaluator.sources], grids[0].size)
        values, uncovered_mask = results[self.output.name], np.zeros(grids[0].size, bool)
        for flag in (flag for flag in row_flags if flag.variable.name in self._dependencies):
            if flag.case == "unfired":
                uncovered_mask[flag.row_indices] |= flag.variable.name == self.output.name or np.isnan(
                    values[flag.row_indices]
                )
            elif (
                flag.case == "outside"
                and self.structure.get_keyword_setting("outside", flag.variable.name) == "error"
            ):
                values[flag.row_indices] = np.nan
        shape = grids[0].shape
        max_strengths = results[MAX_STRENGTH_KEY].reshape(shape) if include_strengths else None
        values[np.isinf(values)] = np.nan
        return ResponseGrid(coordinates, values.reshape(shape), uncovered_mask.reshape(shape), max_strengths)

    def _make_coordinates(self, variable: Variable) -> Array:
        if variable.labels:
            return np.arange(len(variable.labels), dtype=float)
        limits = compute_plot_range(self.structure, variable.name)
        assert limits
        grid_size = int(
            np.clip(
                math.sqrt(MAX_RULE_EVALUATIONS / max(1, len(self.structure.rules))),
                MIN_GRID_SIZE,
                MAX_GRID_SIZE,
            )
        )
        x = make_sample_points(
            self.structure, variable.name, *limits, grid_size if len(self.inputs) == 2 else CURVE_POINT_COUNT
        )
        specified_value = self.specified_values.get(variable.name, math.nan)
        return np.union1d(x, [specified_value]) if limits[0] <= specified_value <= limits[1] else x

    def _select_free_inputs(self) -> list[Variable]:
        """Return two inputs, numeric ones first, from those not in `at` unless it specifies all."""
        plottable_inputs = find_plottable_inputs(self.structure, self.output.name)
        return (
            [variable for variable in plottable_inputs if variable.name not in self.specified_values]
            or plottable_inputs
        )[:2]

    def _check_inputs(self) -> None:
        if not self.inputs:
            message = f"`{self.output.name}` depends on no input that has a range"
            raise make_error(
                "nothing-to-plot", message, help="give an input a range, as in `INPUT x [0, 10]`"
            )
        if len(self.inputs) > 2:
            message = (
                f"a plot cannot vary {format_name_list(variable.name for variable in self.inputs)} at once"
            )
            raise make_error(
                "too-many-inputs", message, help="name one or two, and hold the others at values"
            )
        for variable in self.inputs:
            if not (variable.labels or compute_plot_range(self.structure, variable.name)):
                message, help_text = f"`{variable.name}` has no range", f"write `{variable.name} [low, high]`"
                raise make_error("missing-range", message, variable.find_token_span(variable.name), help_text)

    def _get_default_value(self, variable: Variable) -> float:
        if variable.default is not None:
            return encode_scalar(variable, variable.default)
        return 0.0 if variable.labels else sum(compute_plot_range(self.structure, variable.name) or ()) / 2


def find_dependencies(structure: ResolvedRuleBase, name: str) -> set[str]:
    """Return `name` and the variables of `structure` on which it transitively depends."""
    dependencies = {name}
    for reader in reversed(structure.evaluation_order):
        if reader in dependencies:
            dependencies.update(structure.dependencies[reader])
    return dependencies


def find_plottable_inputs(structure: ResolvedRuleBase, output: str) -> list[Variable]:
    """Return the inputs of the stateless `structure` to plot `output` over, numeric ones first."""
    dependencies = find_dependencies(structure, output)
    plottable_inputs = [
        v
        for v in structure.inputs
        if v.name in dependencies and (v.labels or compute_plot_range(structure, v.name))
    ]
    return sorted(plottable_inputs, key=lambda variable: bool(variable.labels))


def _get_single_output(outputs: Sequence[Variable]) -> Variable:
    if len(outputs) > 1:
        message = f"one plot cannot show {format_name_list(variable.name for variable in outputs)}"
        raise make_error("too-many-outputs", message, help="name one of them")
    return outputs[0]


def encode_fixed_inputs(structure: ResolvedRuleBase, at: Mapping[str, Any]) -> dict[str, float]:
    """Encode the values in `at` for the inputs of `structure`, omitting missing values."""
    encoded_values = {}
    for name, value in at.items():
        variable = look_up_variable(structure, name)
        if variable.role != "input":
            message = f"`{variable.name}` is computed, so it cannot be held"
            raise make_error("not-an-input", message, help="hold the inputs that it is computed from")
        encoded_value = encode_scalar(variable, value)
        if math.isfinite(encoded_value):
            encoded_values[variable.name] = encoded_value
        elif variable.labels and value is not None:
            message = f"`{variable.name}` has no label `{value}`"
            raise make_error("unknown-label", message, help=NameIndex(variable.labels).suggest(str(value)))
    return encoded_values


@lru_cache(maxsize=8)
def _compile_evaluator(structure: ResolvedRuleBase, output: str, include_strengths: bool) -> Evaluator:
    """Compile the queries for `output`. Cached, because a slider requests many cross-sections."""
    queries: dict[Any, Query] = {output: VariableValue(output)}
    if include_strengths:
        queries[MAX_STRENGTH_KEY] = MaxRuleStrength(output)
    return compile_queries(structure, queries)
