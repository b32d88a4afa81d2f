"""Gradient descent on the parameters of a rule base: the interface of this package."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.engine.autodiff import descent
from fuzzydsl.engine.autodiff.descent import GRADIENT, PARAMETERS, DescentSchedule, ParameterScaling
from fuzzydsl.engine.autodiff.tape import TAPE_BLOCK_SIZE, CompiledTape, GradientTape
from fuzzydsl.engine.evaluator import Evaluator
from fuzzydsl.model.parameters import ParameterAddress, replace_parameters
from fuzzydsl.model.structure import ResolvedRuleBase
lazy from fuzzydsl.engine.compiler import compile_kernel, raise_callback_errors


class GradientDescent:
    """Minimise the squared error of `outputs` of `rule_base` by back-propagation, in compiled code.

    The parameters at `addresses` are trained in scaled units, as `origin + scale * parameters`. The scaled
    `parameters` start at 0, stay within `lower` and `upper`, and move at `learning_rates`. The summed error
    includes `l2_penalties * parameters**2 / 2`. Each of these arrays has one entry for each address. The
    caller may write to the attributes `parameters` and `learning_rates` between calls.

    An output with `POINTS` is trained on log loss. Its observed labels follow the other columns, and its
    target is 0.

    An address is `("shape", variable, term, parameter_index)`, `("weight", rule_index)`,
    `("relaxed", rule_index, conjunct_index)`, or an item of `OptimisationProblem.space.addresses`.
    """

    def __init__(
        self,
        rule_base: ResolvedRuleBase,
        addresses: Sequence[ParameterAddress],
        outputs: Sequence[str],
        *,
        origin: Array,
        scale: Array,
        lower: Array,
        upper: Array,
        learning_rates: Array,
        l2_penalties: Array,
    ) -> None:
        self._rule_base, self._addresses = rule_base, addresses
        self._tape = GradientTape(rule_base, addresses, outputs)
        self._scaling = ParameterScaling(origin, scale, lower, upper, learning_rates, l2_penalties)
        self._state, self.step_count = descent.make_state(np.zeros(len(addresses))), 0
        self.parameters, self.gradient = self._state[PARAMETERS], self._state[GRADIENT]
        self.learning_rates = learning_rates

    def is_differentiable(self, columns: Sequence[Array]) -> bool:
        """Return whether back-propagation applies to `columns`: the inputs, then the outputs that lags read.

        It does not if a parameter affects the defuzzification of a set, or if a lag reads a prediction
        because the observed value is missing.
        """
        is_recurrent = self._tape.lowering.builder.is_recurrent and any(
            np.isnan(column).any() for column in columns[len(self._rule_base.inputs) :]
        )
        return self._tape.is_complete and not is_recurrent

    def make_table(self, columns: Sequence[Array], targets: Array) -> Array:
        """Return the table for `train`. `targets` is (output_count, row_count), with NaN where unobserved."""
        evaluator = Evaluator(self._tape.lowering, dict(enumerate(self._tape.source_registers)))
        return np.vstack([*evaluator(columns, targets.shape[1], mode="compiled").values.values(), targets])

    def train(self, schedule: DescentSchedule, table: Array, rows: Indices, output_weights: Array) -> None:
        """Update `parameters` by `schedule` on the `rows` of `table`, in the order given.

        `output_weights` multiply the outputs' squared errors. `gradient` is left at that of the last batch.
        """
        network = *self._workspace, self._scaling, schedule
        data = table, np.arange(len(table)), rows, output_weights
        with raise_callback_errors():
            self.step_count = compile_kernel(descent.run_descent)(
                *network, self._state, self.step_count, *data
            )

    def apply_gradient(self, gradient: Array) -> None:
        """Take one Adam step against a `gradient` that the caller computed."""
        self.gradient[:], self.step_count = gradient, self.step_count + 1
        descent.update_parameters(
            self._scaling, self._state, True, 1.0, descent.compute_beta_powers(self.step_count)
        )

    def train_replicas(
        self, schedule: DescentSchedule, table: Array, input_columns: Indices, partitions: Sequence[Indices]
    ) -> tuple[Array, Array]:
        """Train a replica from 0 by `schedule` for each row of `input_columns` on each of `partitions`.

        `table` is (column_count, row_count) and ends with the one target. A row of `input_columns` holds
        the column index of each input, and a partition holds row indices. The rule base must have no lags.
        Return the unscaled parameter values and the predictions for all rows, each shaped
        (len(input_columns), len(partitions), -1).
        """
        tape = self._tape
        compiled_tape, inputs = (
            tape.compile(min(TAPE_BLOCK_SIZE, table.shape[1])),
            list(tape.lowering.sources.values()),
        )
        columns = np.full((len(input_columns), len(tape.source_registers) + 1), len(table) - 1)
        columns[:, :-1] = input_columns[:, [inputs.index(register) for register in tape.source_registers]]
        shape = (len(input_columns), len(partitions))
        parameters, predictions = np.empty((*shape, len(self.parameters))), np.empty((*shape, table.shape[1]))
        with raise_callback_errors():
            compile_kernel(descent.train_replicas)(
                (
                    compiled_tape,
                    descent.allocate_workspace(compiled_tape, self._scaling),
                    self._scaling,
                    schedule,
                ),
                (table, columns, np.concatenate(partitions), np.cumsum([0, *map(len, partitions)])),
                parameters,
                predictions,
            )
        return self._scaling.origin + self._scaling.scale * parameters, predictions

    def make_rule_base(self, values: Array) -> ResolvedRuleBase:
        """Return the rule base with the unscaled `values` at its addresses."""
        base = replace_parameters(self._rule_base.base, dict(zip(self._addresses, values, strict=True)))
        return ResolvedRuleBase(base, self._rule_base.registry)

    @cached_property
    def _workspace(self) -> tuple[CompiledTape, Array]:
        compiled_tape = self._tape.compile()
        return compiled_tape, descent.allocate_workspace(compiled_tape, self._scaling)
