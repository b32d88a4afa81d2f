"""The trainable parameters of a network, with their bounds and learning rates."""

from collections.abc import Iterator
from typing import NamedTuple

from fuzzydsl import Registry
from fuzzydsl.plugin_api import Clause, Factor, Variable, get_conjuncts
from fuzzydsl_builtin.methods.gmdh.networks import GmdhNetwork, NetworkFactory
from fuzzydsl_builtin.methods.gmdh.terms import MAX_SHIFT_FRACTION, iter_parameter_bounds, pair_with_roles

#: Learning rates relative to the consequents', in standard units. The L2 penalty is inversely proportional.
RELAXED_RATE, TERM_RATE = 0.01, 0.003
#: How far a consequent at full strength may lie outside the target's range, in multiples of that range.
MAX_OVERSHOOT_RANGES = 10


class TrainableParameter(NamedTuple):
    """The `address` of one parameter in a rule base, with its initial value and bounds."""

    address: tuple[str | int, ...]
    start: float
    lower: float
    upper: float
    learning_rate_scale: float
    #: The size of one standard unit, for a parameter that is in the table's units.
    scale: float = 1.0


def list_trainable_parameters(network: GmdhNetwork, factory: NetworkFactory) -> list[TrainableParameter]:
    """Return the parameters of `network`, except those that the `frozen_names` of its `factory` select."""
    structure, frozen_names = network.structure, factory.frozen_names
    parameters = [
        TrainableParameter(("relaxed", rule_index, index), conjunct.relaxed, 0.0, 1.0, RELAXED_RATE)
        for rule_index, rule in enumerate(structure.rules)
        if "relaxed" not in frozen_names
        for index, conjunct in enumerate(get_conjuncts(rule.condition))
        if isinstance(conjunct, Clause) and conjunct.relaxed is not None
    ]
    for factor_index, variable in zip(network.subset, structure.inputs, strict=True):
        factor = factory.factors[factor_index]
        parameters += (
            parameter
            for parameter in (
                iter_declared_parameters(factor, structure.registry)
                if factor.has_declared_terms
                else _iter_term_parameters(variable, structure.registry)
            )
            if frozen_names.isdisjoint(("terms", factor.name, f"{factor.name}.{parameter.address[2]}"))
        )
    return [*parameters, *_iter_consequent_parameters(structure.outputs[0], factory)]


def iter_declared_parameters(factor: Factor, registry: Registry) -> Iterator[TrainableParameter]:
    """Yield the parameters of the terms that the hints declare for `factor`, with roles from `registry`.

    The bounds keep all positions of `factor` in order. Degrees and vertical edges are fixed.
    """
    span = factor.range[1] - factor.range[0]
    roles_by_term = {
        term.name: pair_with_roles(term.shape, registry) for term in factor.variable.terms if term.shape
    }
    positions = {value for pairs in roles_by_term.values() for value, role in pairs if role == "position"}
    for term_name, value_roles in roles_by_term.items():
        for index, (value, role) in enumerate(value_roles):
            address = "shape", factor.name, term_name, index
            if role == "position" and value_roles.count((value, role)) == 1:
                shift = MAX_SHIFT_FRACTION * min(
                    [span, *(abs(value - other) for other in positions - {value})]
                )
                yield TrainableParameter(address, value, value - shift, value + shift, TERM_RATE, span)
            elif role not in ("position", "degree") and value:
                lower, upper = sorted([value / 2, value * 2])
                yield TrainableParameter(address, value, lower, upper, TERM_RATE, abs(value))


def _iter_term_parameters(variable: Variable, registry: Registry) -> Iterator[TrainableParameter]:
    for term in variable.terms:
        assert term.shape
        bounds = iter_parameter_bounds(term.shape, len(variable.terms), registry)
        for index, (value, (lower, upper)) in enumerate(zip(term.shape.parameters, bounds, strict=True)):
            yield TrainableParameter(
                ("shape", variable.name, term.name, index), value, lower, upper, TERM_RATE
            )


def _iter_consequent_parameters(output: Variable, factory: NetworkFactory) -> Iterator[TrainableParameter]:
    """Yield both points of each ramp. The foot stays inside the target's range, as the language requires."""
    assert factory.target.range
    low, high = map(factory.standardise_target, factory.target.range)
    margin, overshoot = (high - low) / 1000, MAX_OVERSHOOT_RANGES * (high - low)
    for term in output.terms:
        assert term.shape
        foot, top = term.shape.parameters
        yield TrainableParameter(("shape", output.name, term.name, 0), foot, low + margin, high - margin, 1.0)
        yield TrainableParameter(
            ("shape", output.name, term.name, 1), top, low - overshoot, high + overshoot, 1.0
        )
