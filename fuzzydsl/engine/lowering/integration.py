"""Selection of the fastest integration kernel that the operators of a Mamdani output allow."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, chain

import numpy as np

from fuzzydsl.engine import tabulation
from fuzzydsl.engine.ir import MEMORY_BASE, MemorySlice, Register
from fuzzydsl.engine.kernel_types import OperatorKernel
from fuzzydsl.engine.kernels import elementwise, envelope, gauss, maxima, moments, polyline
from fuzzydsl.engine.lowering.conditions import ConditionLowering
from fuzzydsl.engine.lowering.grids import HedgedTerm
from fuzzydsl.engine.lowering.operator_properties import (
    is_equivalent,
    is_scale_invariant,
    is_smooth,
    uses_only_maxima,
)
from fuzzydsl.engine.lowering.sets import SetActivation, add_set_table, lower_activations
from fuzzydsl.engine.quadrature import make_gauss_rule
from fuzzydsl.plugins.operators import BoundOperator


def lower_sets(conditions: ConditionLowering, name: str) -> tuple[Register, Register]:
    """Return the result of output `name`, and a register that is positive where its set is not empty."""
    structure, activations = conditions.structure, lower_activations(conditions, name)
    aggregation, formula = (
        structure.get_operator("aggregation", name),
        structure.get_operator("defuzzifier", name).operator.facts.moments,
    )
    # The kernels measure area in units of the range's width, so the formula must be scale-invariant.
    if formula is None or not is_scale_invariant(formula):
        return _lower_polyline(conditions, name, activations, is_moments_only=False)
    if _can_use_coarse_table(conditions, name, activations):
        moment, area = _lower_polyline(conditions, name, activations, is_moments_only=True)
    elif is_equivalent(aggregation, np.maximum) and all(
        is_equivalent(member.implication, np.minimum) for member in activations
    ):
        moment, area = _lower_closed_form(conditions, name, [activations])
    elif is_equivalent(aggregation, np.add) and not any(
        _is_nonlinear_implication(member.implication) for member in activations
    ):
        moment, area = _lower_closed_form(conditions, name, [[activation] for activation in activations])
    elif is_smooth(aggregation) and all(
        is_equivalent(member.implication, np.minimum) for member in activations
    ):
        moment, area = _lower_quadrature(conditions, name, activations)
    elif _is_curved_envelope(conditions, name, activations):
        moment, area = _lower_envelope(conditions, name, activations)
    else:
        moment, area = _lower_polyline(conditions, name, activations, is_moments_only=True)
    return conditions.builder.apply(formula, area, moment), area


def _lower_closed_form(
    conditions: ConditionLowering, name: str, groups: list[list[SetActivation]]
) -> tuple[Register, Register]:
    """Return the moment and area of the sum of `groups`, each of which is the maximum of its members."""
    context, builder = conditions.context, conditions.builder
    area, moment, tables = (
        context.make_accumulator(),
        context.make_accumulator(),
        dict[tuple[HedgedTerm, ...], MemorySlice](),
    )
    for group in groups:
        hedged_terms = tuple(activation.hedged_term for activation in group)
        if hedged_terms not in tables:
            tables[hedged_terms] = add_set_table(
                conditions,
                name,
                hedged_terms,
                4,
                partial(tabulation.tabulate_monotone_runs, tolerance_factor=context.tolerance_factor),
            )
        if is_equivalent(group[0].implication, np.minimum):
            levels, running_maxima = [activation.level for activation in group], Register(len(group))
            builder.call(
                moments.add_clipped_sets,
                area,
                moment,
                MEMORY_BASE,
                levels,
                tables[hedged_terms],
                running_maxima,
                Register(moments.SCRATCH_SIZE),
            )
        else:
            builder.call(
                moments.add_scaled_set, area, moment, MEMORY_BASE, group[0].level, tables[hedged_terms]
            )
    return moment, area


def _is_curved_envelope(conditions: ConditionLowering, name: str, activations: list[SetActivation]) -> bool:
    is_maximum = is_equivalent(conditions.structure.get_operator("aggregation", name), np.maximum)
    is_product = all(is_equivalent(activation.implication, np.multiply) for activation in activations)
    return (
        is_maximum
        and is_product
        and not _is_piecewise_linear(conditions, name, [activation.hedged_term for activation in activations])
    )


def _lower_envelope(
    conditions: ConditionLowering, name: str, activations: list[SetActivation]
) -> tuple[Register, Register]:
    builder, area, moment = conditions.builder, Register(), Register()
    build = partial(tabulation.tabulate_envelope, tolerance_factor=conditions.context.tolerance_factor)
    table, scratch = (
        add_set_table(conditions, name, [activation.hedged_term for activation in activations], 2, build),
        builder.allocate_slice([0.0] * len(activations)),
    )
    builder.call(
        envelope.integrate_envelope,
        area,
        moment,
        MEMORY_BASE,
        len(activations),
        [activation.level for activation in activations],
        table,
        scratch,
    )
    return moment, area


def _lower_quadrature(
    conditions: ConditionLowering, name: str, activations: list[SetActivation]
) -> tuple[Register, Register]:
    builder, aggregation = conditions.builder, conditions.structure.get_operator("aggregation", name)
    hedged_terms, area, moment = (
        list(dict.fromkeys(activation.hedged_term for activation in activations)),
        Register(),
        Register(),
    )
    build = partial(
        tabulation.tabulate_quadrature_cells,
        activation_count=len(activations),
        tolerance_factor=conditions.context.tolerance_factor,
    )
    builder.call(
        gauss.integrate_clipped_sets,
        area,
        moment,
        MEMORY_BASE,
        len(activations),
        _encode_activations(conditions, activations, hedged_terms),
        _make_binary_kernel(aggregation),
        builder.intern_constants(*aggregation.parameters),
        len(hedged_terms),
        _encode_pipelines(conditions, name, hedged_terms),
        builder.intern_constants(*np.concatenate(make_gauss_rule(gauss.ORDER))),
        add_set_table(conditions, name, hedged_terms, 9, build),
    )
    return moment, area


def _encode_pipelines(
    conditions: ConditionLowering, name: str, hedged_terms: list[HedgedTerm]
) -> list[object]:
    """Return the `pipelines` argument of `polyline.sample_set` for the `hedged_terms` of output `name`."""
    pipelines = [list(_iter_pipeline(conditions, name, hedged_term)) for hedged_term in hedged_terms]
    return [*accumulate(map(len, pipelines), initial=len(hedged_terms) + 1), *chain(*pipelines)]


def _iter_pipeline(
    conditions: ConditionLowering, name: str, hedged_term: HedgedTerm
) -> Iterator[OperatorKernel | MemorySlice]:
    """Yield the operators that map x to the degree of `hedged_term`, each followed by its parameters."""
    shape, intern_constants = (
        conditions.structure.get_shape(name, *hedged_term),
        conditions.builder.intern_constants,
    )
    stages = [(shape.operator.function, conditions.get_shape_parameters(name, hedged_term[0]))]
    stages += [(elementwise.scale, intern_constants(shape.height))] * (shape.height != 1)
    stages += [(hedge.operator.function, intern_constants(*hedge.parameters)) for hedge in shape.hedges]
    for function, parameters in stages:
        yield from (OperatorKernel(function, 1, parameters.size), parameters)


def _encode_activations(
    conditions: ConditionLowering, activations: list[SetActivation], hedged_terms: list[HedgedTerm]
) -> list[object]:
    intern_constants = conditions.builder.intern_constants
    entries = [
        (
            activation.level,
            hedged_terms.index(activation.hedged_term),
            _make_binary_kernel(activation.implication),
            intern_constants(*activation.implication.parameters),
        )
        for activation in activations
    ]
    return list(chain(*entries))


def _lower_polyline(
    conditions: ConditionLowering, name: str, activations: list[SetActivation], is_moments_only: bool
) -> tuple[Register, Register]:
    structure, builder = conditions.structure, conditions.builder
    aggregation, defuzzifier = (
        structure.get_operator("aggregation", name),
        structure.get_operator("defuzzifier", name),
    )
    hedged_terms = list(dict.fromkeys(activation.hedged_term for activation in activations))
    options = _select_polyline_options(
        activations,
        aggregation,
        is_moments_only,
        is_uniform=not (is_moments_only or defuzzifier.operator.facts.polyline),
    )
    if options.search_flags & polyline.SET_CROSSINGS and not _is_piecewise_linear(
        conditions, name, hedged_terms
    ):
        options = options._replace(
            search_flags=0
        )  # Curved sets have dense knots, so crossings are negligible.
    kernel: Callable[..., None] = polyline.defuzzify_sets
    tolerance_factor, header_size = conditions.context.tolerance_factor, 6
    build = partial(tabulation.tabulate_polyline, options=options, tolerance_factor=tolerance_factor)
    mode: object = int(is_moments_only)
    if _can_use_coarse_table(conditions, name, activations):
        options, build = (
            options._replace(search_flags=0),
            partial(tabulation.tabulate_coarse_polyline, activation_count=len(activations)),
        )
    elif (
        not (is_moments_only or options.is_uniform)
        and (options.is_nonlinear or not _is_piecewise_linear(conditions, name, hedged_terms))
        and uses_only_maxima(defuzzifier)
    ):
        kernel, header_size, mode = (
            maxima.defuzzify_maxima,
            7,
            _encode_pipelines(conditions, name, hedged_terms),
        )
        build = partial(
            tabulation.tabulate_maxima,
            options=options._replace(has_maxima_refinement=True),
            tolerance_factor=tolerance_factor,
        )
    out, support = Register(), Register()
    builder.call(
        kernel,
        out,
        support,
        MEMORY_BASE,
        len(activations),
        _encode_activations(conditions, activations, hedged_terms),
        _make_binary_kernel(aggregation),
        builder.intern_constants(*aggregation.parameters),
        0 if is_moments_only else _make_binary_kernel(defuzzifier)._replace(is_reduction=True),
        builder.intern_constants(*defuzzifier.parameters),
        mode,
        options.search_flags,
        add_set_table(conditions, name, hedged_terms, header_size, build),
    )
    return out, support


def _select_polyline_options(
    activations: list[SetActivation], aggregation: BoundOperator, is_moments_only: bool, is_uniform: bool
) -> tabulation.PolylineOptions:
    implications, is_maximum = (
        {activation.implication for activation in activations},
        is_equivalent(aggregation, np.maximum),
    )
    has_nonlinear_implication = any(map(_is_nonlinear_implication, implications))
    if all(is_equivalent(implication, np.multiply) for implication in implications):
        search_flags = polyline.SET_CROSSINGS if is_maximum else 0
    else:
        search_flags = (
            polyline.OWN_LEVEL
            | polyline.ANY_LEVEL * is_maximum
            | polyline.COMPLEMENT_LEVEL * has_nonlinear_implication
        )
    is_nonlinear = has_nonlinear_implication or (
        len(implications) > 1 if is_maximum else not is_equivalent(aggregation, np.add)
    )
    has_smooth_norms = is_moments_only and all(map(is_smooth, [aggregation, *implications]))
    return tabulation.PolylineOptions(
        len(activations),
        0 if is_uniform or has_smooth_norms else search_flags,
        is_nonlinear,
        has_nonlinear_implication,
        is_moments_only,
        is_uniform,
        has_smooth_norms,
    )


def _can_use_coarse_table(conditions: ConditionLowering, name: str, activations: list[SetActivation]) -> bool:
    """Return whether an optimiser changes broad, curved sets, whose exact tables would dominate its time."""
    context, hedged_terms = (
        conditions.context,
        list(dict.fromkeys(activation.hedged_term for activation in activations)),
    )
    if context.tolerance_factor == 1 or not any(
        address[:2] == ("shape", name) for address in context.free_addresses
    ):
        return False
    output_range = conditions.structure.variables[name].range
    assert output_range
    x = np.linspace(*output_range, tabulation.COARSE_POINT_COUNT)
    samples = [conditions.structure.get_shape(name, *hedged_term)(x) for hedged_term in hedged_terms]
    return all(degrees.sum() > 10 * degrees.max() for degrees in samples) and not _is_piecewise_linear(
        conditions, name, hedged_terms
    )


def _is_piecewise_linear(conditions: ConditionLowering, name: str, hedged_terms: list[HedgedTerm]) -> bool:
    output_range = conditions.structure.variables[name].range
    assert output_range
    return all(
        conditions.structure.get_shape(name, *hedged_term).find_linear_breakpoints(*output_range) is not None
        for hedged_term in hedged_terms
    )


def _is_nonlinear_implication(implication: BoundOperator) -> bool:
    """Return whether `implication` neither clips nor scales a set."""
    return not is_equivalent(implication, np.minimum) and not is_equivalent(implication, np.multiply)


def _make_binary_kernel(operator: BoundOperator) -> OperatorKernel:
    return OperatorKernel(operator.operator.function, 2, len(operator.parameters))
