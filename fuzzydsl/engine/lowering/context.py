"""The state that all stages of lowering share."""

from collections.abc import Sequence, Set
from typing import Literal, NamedTuple

from fuzzydsl.engine.ir import IRBuilder, MemorySlice, Register
from fuzzydsl.engine.kernels import elementwise
from fuzzydsl.model.parameters import ParameterAddress
from fuzzydsl.model.structure import ResolvedRuleBase
from fuzzydsl.model.variables import Variable, expand_sentinels
from fuzzydsl.plugins.operators import BoundOperator

RowCase = Literal["missing", "unknown", "outside", "early", "unfired", "undefined", "tied"]


class RowCheck(NamedTuple):
    """A `register` that is 1 in the rows where the exceptional `case` applies to `variable`."""

    variable: str
    case: RowCase
    register: Register


class VariableRegisters(NamedTuple):
    """The registers of a lowered variable."""

    #: The value that formulas read and users receive. A label is its index.
    value: Register
    #: The point at which its terms are evaluated.
    position: Register
    #: NaN in the rows where a value that it depends on is missing.
    missing_marker: Register


class LoweringContext:
    """The IR of the rule base `structure`, whose parameters at `free_addresses` are mutable.

    `tolerance_factor` multiplies the error allowed for curved sets. Without `has_rule_grids`, every rule
    has its own instructions.
    """

    def __init__(
        self,
        structure: ResolvedRuleBase,
        free_addresses: Set[ParameterAddress] = frozenset(),
        tolerance_factor: float = 1,
        has_rule_grids: bool = True,
    ) -> None:
        self.structure, self.free_addresses, self.tolerance_factor, self.has_rule_grids = (
            structure,
            free_addresses,
            tolerance_factor,
            has_rule_grids,
        )
        self.builder = IRBuilder()
        self.registers: dict[str, VariableRegisters] = {}
        #: For each output that is chained by activation, the level of each of its terms.
        self.activations: dict[str, dict[str, Register]] = {}
        #: For each input or formula, its value before a `DEFAULT` replaces NaN.
        self.raw_values: dict[str, Register] = {}
        self.row_checks: list[RowCheck] = []
        #: The memory offsets of each free parameter.
        self.parameter_offsets: dict[ParameterAddress, list[int]] = {}

    def mask_sentinels(self, variable: Variable, source: Register) -> Register:
        """Return a register that equals `source`, with NaN at the `MISSING` values of `variable`."""
        for sentinel in expand_sentinels(variable.sentinels):
            source = self.builder.apply(
                elementwise.mask_value, source, parameters=self.builder.intern_constants(sentinel)
            )
        return source

    def allocate_parameters(
        self, values: Sequence[float], addresses: Sequence[ParameterAddress | None]
    ) -> MemorySlice:
        """Return a contiguous slice that holds `values`, and record the offsets of the free `addresses`."""
        if not self.free_addresses or self.free_addresses.isdisjoint(addresses):
            return self.builder.intern_constants(*values)
        if len(addresses) == 1 and addresses[0] in self.parameter_offsets:
            return MemorySlice(self.parameter_offsets[addresses[0]][0], 1)
        parameters = self.builder.allocate_slice(values)
        for offset, address in enumerate(addresses, parameters.offset):
            if address and address in self.free_addresses:
                self.parameter_offsets.setdefault(address, []).append(offset)
        return parameters

    def lower_constant(self, value: float, address: ParameterAddress | None = None) -> Register:
        """Return a register that holds `value`, which is mutable if `address` is free."""
        return self.builder.apply(
            elementwise.load_constant, parameters=self.allocate_parameters([value], [address])
        )

    def make_accumulator(self) -> Register:
        """Return an unshared register of zeros, to which a block kernel may add."""
        return self.builder.apply_unshared(
            elementwise.load_constant, parameters=self.builder.intern_constants(0.0)
        )

    def apply_norm(self, norm: BoundOperator, a: Register | None, b: Register) -> Register:
        """Return the register of `norm(a, b)`, or `b` if `a` is None."""
        if a is None:
            return b
        return self.builder.apply(
            norm.operator.function, a, b, parameters=self.builder.intern_constants(*norm.parameters)
        )
