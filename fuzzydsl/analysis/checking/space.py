"""The space of the variables that conditions test, and the decomposition of level sets into boxes."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, reduce

import numpy as np

from fuzzydsl.analysis.checking.axes import MIN_POSITIVE_DEGREE, VariableAxis
from fuzzydsl.analysis.checking.interval_analysis import IntervalAnalysis
from fuzzydsl.analysis.checking.regions import REAL_LINE, Region, intersect_regions, merge_regions
from fuzzydsl.analysis.checking.strength_expressions import (
    BoundEvaluator,
    MembershipLeaf,
    MonotoneUnaryNode,
    NormNode,
    StrengthExpression,
    StrengthExpressionBuilder,
)
from fuzzydsl.analysis.operators import NormFunction
from fuzzydsl.arrays import Array, Mask
from fuzzydsl.model.structure import ResolvedRuleBase

#: A region per constrained variable; the others are unconstrained. An integer key is a switch variable.
type Box = dict[str | int, Region]

#: The two values of a switch variable.
SWITCH_OFF: Region = (0.0, 1.0)
SWITCH_ON: Region = (1.0, 2.0)
#: A conjunction of disjunctions is expanded up to this many boxes. Above that, a disjunction gets a switch.
MAX_EXPANDED_BOXES = 32


class ConditionSpace:
    """The axes and strength expressions of `structure`, which all checks share."""

    def __init__(self, structure: ResolvedRuleBase) -> None:
        self.structure, self.expression_builder = structure, StrengthExpressionBuilder(structure)
        #: The terms that conditions test, by variable name.
        self.tested_terms: dict[str, set[str]] = {}
        for clause in structure.iter_condition_clauses():
            self.tested_terms.setdefault(clause.variable, set()).add(clause.term)
        analysis = IntervalAnalysis(structure, self.tested_terms, in_range=True)
        self.axes = {
            name: VariableAxis(structure, name, analysis.get_position_interval(name))
            for name in structure.variables
        }
        self.box_decomposer = BoxDecomposer(self.axes)

    def make_bound_evaluator(
        self, leaves: Iterable[MembershipLeaf], low: Mapping[str, Array], high: Mapping[str, Array]
    ) -> BoundEvaluator:
        """Return an evaluator over `leaves` for the boxes from `low` to `high`.

        To evaluate points, pass the same mapping as both.
        """
        bounds = {
            leaf: self.axes[leaf.variable].compute_bounds(leaf, low[leaf.variable], high[leaf.variable])
            for leaf in leaves
        }
        return BoundEvaluator(bounds, len(next(iter(low.values()), [0])))


class BoxDecomposer:
    """A converter of strength expressions into boxes that are subsets of their level sets.

    The boxes cover the whole level set unless a norm has zero divisors, as the Łukasiewicz t-norm has.

    A switch is an auxiliary variable for a disjunction that is too large to expand. Its definition is a list
    of boxes, which let it be off only where no box of the disjunction applies.
    """

    def __init__(self, axes: Mapping[str, VariableAxis]) -> None:
        self._axes = axes
        self._switch_definitions: list[list[Box]] = []
        self._cache: dict[tuple[int, float, bool], tuple[StrengthExpression, list[Box]]] = {}

    def decompose_level_set(
        self, expression: StrengthExpression, level: float = MIN_POSITIVE_DEGREE, is_above: bool = True
    ) -> list[Box]:
        """Return boxes on which `expression` is >= `level`, or <= `level` unless `is_above`."""
        if isinstance(expression, MembershipLeaf):
            region = self._axes[expression.variable].find_level_set(expression, level, is_above)
            return [{} if region == REAL_LINE else {expression.variable: region}] if region else []
        key = (id(expression), level, is_above)
        if key not in self._cache:
            boxes = (
                self._decompose_unary(expression, level, is_above)
                if isinstance(expression, MonotoneUnaryNode)
                else self._decompose_norm(expression, level, is_above)
            )
            self._cache[key] = expression, boxes  # The reference prevents reuse of the expression's id.
        return self._cache[key][1]

    def add_switch_definitions(self, boxes: list[Box]) -> list[Box]:
        """Return `boxes` and the boxes that define their switches, transitively."""
        boxes, defined_switches = list(boxes), set()
        for box in boxes if self._switch_definitions else ():  # A worklist: the loop appends to it.
            for switch in [key for key in box if isinstance(key, int) and key not in defined_switches]:
                defined_switches.add(switch)
                boxes += self._switch_definitions[switch]
        return boxes

    def _decompose_unary(self, node: MonotoneUnaryNode, level: float, is_above: bool) -> list[Box]:
        return self._decompose_at_threshold(
            node.operand,
            _invert_monotone_function(node.function, level, is_above, node.is_increasing),
            is_above == node.is_increasing,
        )

    def _decompose_norm(self, node: NormNode, level: float, is_above: bool) -> list[Box]:
        if node.is_conjunction != is_above:  # A t-norm is <= each operand, and an s-norm is >= each.
            return _merge_boxes(
                box for operand in node.operands for box in self.decompose_level_set(operand, level, is_above)
            )
        threshold = _invert_monotone_function(
            _make_norm_power(node.norm, len(node.operands) or 1), level, is_above, True
        )
        boxes: list[Box] = [{}]
        for operand in node.operands:
            boxes = self._intersect_box_lists(
                boxes, self._decompose_at_threshold(operand, threshold, is_above)
            )
        return boxes

    def _decompose_at_threshold(
        self, expression: StrengthExpression, threshold: float | None, is_above: bool
    ) -> list[Box]:
        if threshold is None:
            return []
        return (
            [{}]
            if threshold == (0 if is_above else 1)
            else self.decompose_level_set(expression, threshold, is_above)
        )

    def _intersect_box_lists(self, first: list[Box], second: list[Box]) -> list[Box]:
        if len(first) * len(second) > MAX_EXPANDED_BOXES and min(len(first), len(second)) > 1:
            switch = len(self._switch_definitions)
            self._switch_definitions.append([box | {switch: SWITCH_OFF} for box in second])
            second = [{switch: SWITCH_ON}]
        return [box for a in first for b in second if (box := _intersect_boxes(a, b)) is not None]


def _intersect_boxes(a: Box, b: Box) -> Box | None:
    box = a | b
    for key in a.keys() & b.keys() if len(box) < len(a) + len(b) else ():
        box[key] = intersect_regions(a[key], b[key])
        if not box[key]:
            return None
    return box


def _merge_boxes(boxes: Iterable[Box]) -> list[Box]:
    """Return `boxes`, with those that constrain only the same single variable merged."""
    single_axis_regions: Box = {}
    multi_axis_boxes = []
    for box in boxes:
        if not box:
            return [{}]
        if len(box) == 1:
            [(key, region)] = box.items()
            single_axis_regions[key] = (
                merge_regions(single_axis_regions[key], region) if key in single_axis_regions else region
            )
        else:
            multi_axis_boxes.append(box)
    return [*({key: region} for key, region in single_axis_regions.items()), *multi_axis_boxes]


@cache
def _make_norm_power(norm: NormFunction, operand_count: int) -> Callable[[Array], Array]:
    return lambda degrees: reduce(norm, [degrees] * operand_count)


@cache
def _invert_monotone_function(
    function: Callable[[Array], Array], level: float, is_above: bool, is_increasing: bool
) -> float | None:
    """Return the argument at which the monotone `function` crosses `level`, or None if it never does.

    The condition is `function(x) >= level` if `is_above`, and otherwise `function(x) <= level`.
    """

    def is_satisfied(degrees: Array) -> Mask:
        return function(degrees) >= level if is_above else function(degrees) <= level

    # Positive floats are ordered as their bit patterns, so the search has full precision near both 0 and 1.
    satisfied_bits, violated_bits = (
        np.array([1.0, 0.0] if is_above == is_increasing else [0.0, 1.0]).view(np.int64).tolist()
    )
    is_ever_satisfied, is_always_satisfied = is_satisfied(
        np.array([satisfied_bits, violated_bits]).view(float)
    )
    if is_always_satisfied or not is_ever_satisfied:
        return float(np.int64(violated_bits).view(float)) if is_always_satisfied else None
    while abs(violated_bits - satisfied_bits) > 1:
        bits = np.array(
            [satisfied_bits + (violated_bits - satisfied_bits) * step // 32 for step in range(33)]
        )
        failing_index = int(np.argmin(is_satisfied(bits.view(float))))
        satisfied_bits, violated_bits = int(bits[failing_index - 1]), int(bits[failing_index])
    return float(np.int64(satisfied_bits).view(float))
