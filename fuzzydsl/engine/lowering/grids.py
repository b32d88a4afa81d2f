"""Detection of rules that form a grid in which few cells fire at a time."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fuzzydsl.engine.ir import MEMORY_BASE, MemorySlice, Register
from fuzzydsl.engine.kernel_types import OperatorKernel
from fuzzydsl.engine.kernels import grid
from fuzzydsl.engine.lowering.conditions import ConditionLowering
from fuzzydsl.engine.lowering.operator_properties import has_absorbing_zero
from fuzzydsl.model.parameters import ParameterAddress
from fuzzydsl.model.rules import Clause, Modifiers, get_conjuncts
from fuzzydsl.model.structure import ConsequentRef
from fuzzydsl.plugins.operators import BoundOperator

#: The cost of visiting one cell, relative to evaluating one rule outside a grid.
CELL_COST = 6
MAX_CELLS_PER_RULE = 32

HedgedTerm = tuple[str, Modifiers]


@dataclass(frozen=True)
class SparseRuleGrid:
    """Rules that test the same variables, indexed by their terms."""

    tnorm: BoundOperator
    #: For each variable, its terms with their modifiers.
    axes: dict[str, list[HedgedTerm]]
    #: The first axis varies fastest.
    cells: list[ConsequentRef | None]

    def lower(
        self, conditions: ConditionLowering, outputs: list[Register], values: MemorySlice | None = None
    ) -> None:
        """Append the grid's kernel to the IR of `conditions`.

        It adds the cells' `values` to the total and moment in `outputs` or, without `values`, updates each
        cell's level in `outputs`.
        """
        context = conditions.context
        degrees = [
            conditions.lower_degree(name, *hedged_term)
            for name, hedged_terms in self.axes.items()
            for hedged_term in hedged_terms
        ]
        weights = [consequent.rule.weight if consequent else 0.0 for consequent in self.cells]
        addresses: list[ParameterAddress | None] = [
            ("weight", consequent.rule_index) if consequent else None for consequent in self.cells
        ]
        context.builder.call(
            grid.evaluate_grid,
            MEMORY_BASE,
            len(self.axes),
            list(map(len, self.axes.values())),
            degrees,
            OperatorKernel(self.tnorm.operator.function, 2, len(self.tnorm.parameters)),
            context.builder.intern_constants(*self.tnorm.parameters),
            context.allocate_parameters(weights, addresses),
            int(set(weights) != {1} or not context.free_addresses.isdisjoint(addresses)),
            int(values is not None),
            values or MEMORY_BASE,
            outputs,
            context.builder.allocate_slice([0.0] * 3 * len(self.axes)),
            Register(grid.SLOT_SIZE * (len(self.axes) + len(degrees))),
        )


def split_grids(
    conditions: ConditionLowering,
    consequents: Sequence[ConsequentRef],
    is_eligible: Callable[[ConsequentRef], bool],
) -> tuple[list[SparseRuleGrid], list[ConsequentRef]]:
    """Return the grids that save work among the `consequents` that pass `is_eligible`, and the remainder."""
    groups: dict[tuple[str | None, tuple[str, ...]], list[tuple[list[HedgedTerm], ConsequentRef]]] = (
        defaultdict(list)
    )
    for consequent in consequents if conditions.context.has_rule_grids else ():
        rule_conjuncts = get_conjuncts(consequent.rule.condition)
        plain_clauses = [
            conjunct
            for conjunct in rule_conjuncts
            if isinstance(conjunct, Clause) and conjunct.relaxed is None
        ]
        names = tuple(dict.fromkeys(clause.variable for clause in plain_clauses))
        if len(names) == len(rule_conjuncts) > 1 and is_eligible(consequent):
            groups[consequent.block, names].append(
                ([(clause.term, clause.modifiers) for clause in plain_clauses], consequent)
            )
    grids = [
        rule_grid
        for (block, names), members in groups.items()
        if (rule_grid := _build_grid(conditions, block, names, members))
    ]
    grid_consequent_ids = {id(consequent) for rule_grid in grids for consequent in rule_grid.cells}
    return grids, [consequent for consequent in consequents if id(consequent) not in grid_consequent_ids]


def _build_grid(
    conditions: ConditionLowering,
    block: str | None,
    names: tuple[str, ...],
    members: list[tuple[list[HedgedTerm], ConsequentRef]],
) -> SparseRuleGrid | None:
    tnorm = conditions.structure.get_operator("tnorm", block)
    axes = {
        name: sorted({hedged_terms[axis] for hedged_terms, _ in members}, key=_get_sort_key)
        for axis, name in enumerate(names)
    }
    cell_count = math.prod(map(len, axes.values()))
    if (
        len(members) < 4 * CELL_COST
        or cell_count > MAX_CELLS_PER_RULE * len(members)
        or not has_absorbing_zero(tnorm)
    ):
        return None
    if CELL_COST * math.prod(_estimate_overlap(conditions, *axis) for axis in axes.items()) > len(members):
        return None
    offsets, stride = [], 1
    for hedged_terms in axes.values():
        offsets.append({hedged_term: index * stride for index, hedged_term in enumerate(hedged_terms)})
        stride *= len(hedged_terms)
    cells: list[ConsequentRef | None] = [None] * cell_count
    for hedged_terms, consequent in reversed(members):  # Duplicates stay outside the grid.
        cells[sum(map(dict.__getitem__, offsets, hedged_terms, strict=False))] = consequent
    return SparseRuleGrid(tnorm, axes, cells)


def _get_sort_key(hedged_term: HedgedTerm) -> tuple[str, ...]:
    term, modifiers = hedged_term
    return term, *map(str, modifiers)


def _estimate_overlap(conditions: ConditionLowering, name: str, hedged_terms: list[HedgedTerm]) -> int:
    """Return how many `hedged_terms` of variable `name` are nonzero at once, at the 90th percentile."""
    variable = conditions.structure.variables[name]
    if variable.range is None or name in conditions.context.activations:
        return 1 if variable.labels else len(hedged_terms)
    x = np.linspace(*variable.range, 98)
    if any(conditions.structure.is_missing_test(name, term) for term, _ in hedged_terms):
        return len(hedged_terms)
    counts = sum(conditions.structure.get_shape(name, *hedged_term)(x) > 0 for hedged_term in hedged_terms)
    return int(np.sort(counts)[-10])
