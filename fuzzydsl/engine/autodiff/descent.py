"""Compiled gradient descent on E = (y - ŷ)² / 2, or on the log loss of an output with `POINTS`.

A `table` is (column_count, row_count). `columns` indexes the tape's source registers in it, followed by the
observed outputs, and `rows` indexes the rows.
"""

from typing import Any, NamedTuple

import numpy as np

from fuzzydsl.arrays import Array, Indices
from fuzzydsl.engine.autodiff.reverse_pass import FINITE_DIFFERENCE_STEP, run_reverse_pass
from fuzzydsl.engine.autodiff.tape import CompiledTape
from fuzzydsl.engine.kernels.pointers import FloatPointer, advance
from fuzzydsl.engine.kernels.runner import run_block

#: The decay rates of Adam's moment estimates, at its authors' defaults.
ADAM_BETA1, ADAM_BETA2 = 0.9, 0.999


class ParameterScaling(NamedTuple):
    """The scaling `value = origin + scale * parameter`, with each parameter's bounds and learning rate."""

    origin: Array
    scale: Array
    lower: Array
    upper: Array
    learning_rates: Array
    #: `l2_penalties * parameters² / 2` is added to the summed error, so its effect falls as rows are added.
    l2_penalties: Array


class DescentSchedule(NamedTuple):
    """The `epochs`, `batch` size, update rule (`adaptive`), `tolerance` and `final_rate` of a descent."""

    epochs: int
    #: The number of rows in each update.
    batch: int
    #: Whether to use Adam instead of plain gradient descent.
    adaptive: bool
    #: Training ends after an epoch whose root mean square error is at most this.
    tolerance: float = 0.0
    #: The fraction of the learning rate that remains at the last step.
    final_rate: float = 1.0


#: The rows of the optimiser state, each with one entry for each parameter.
PARAMETERS, GRADIENT, FIRST_MOMENT, SECOND_MOMENT = range(4)


def make_state(parameters: Array) -> Array:
    """Return an optimiser state with the initial `parameters` and zero moments."""
    state = np.zeros((4, len(parameters)))
    state[PARAMETERS] = parameters
    return state


def compute_beta_powers(step_count: int) -> tuple[float, float]:
    """Return Adam's beta1 and beta2 to the power `step_count`, for bias correction."""
    return ADAM_BETA1**step_count, ADAM_BETA2**step_count


def allocate_workspace(tape: CompiledTape, scaling: ParameterScaling) -> Array:
    """Return the memory for `tape`: values, adjoints, step sizes from `scaling`, and 2 scratch registers."""
    memory = np.zeros(3 * tape.memory_size + 2 * tape.block_size + 8)
    memory = memory[-memory.ctypes.data // 8 % 8 :]
    memory[: len(tape.constants)] = tape.constants
    offsets, parameter_indices = tape.slots.T
    min_step = 1e4 * np.spacing(np.abs(scaling.origin) + np.abs(scaling.scale))
    memory[2 * tape.memory_size + offsets] = np.maximum(
        FINITE_DIFFERENCE_STEP * np.abs(scaling.scale), min_step
    )[parameter_indices]
    return memory


def run_descent(
    tape: CompiledTape,
    memory: Array,
    scaling: ParameterScaling,
    schedule: DescentSchedule,
    state: Array,
    step_count: int,
    table: Array,
    columns: Indices,
    rows: Indices,
    weights: Array,
) -> int:
    """Train the parameters in `state` by `schedule`, from `step_count` steps. Return the new step count.

    `weights` multiply the outputs' squared errors.
    """
    memory_pointer, row_count, batch_size = advance(memory, 0), len(rows), min(schedule.batch, len(rows))
    final_step, is_single_block = (
        step_count + schedule.epochs * -(-row_count // batch_size),
        row_count <= min(batch_size, tape.block_size),
    )
    beta_powers = compute_beta_powers(step_count)
    for epoch in range(schedule.epochs):
        squared_error = 0.0
        for first in range(0, row_count, batch_size):
            stop = min(first + batch_size, row_count)
            _set_parameters(tape, memory_pointer, scaling, state)
            for start in range(first, stop, tape.block_size):
                block_row_count = min(tape.block_size, stop - start)
                if epoch == 0 or not is_single_block:
                    _load_block(tape, memory_pointer, table, columns, advance(rows, start), block_row_count)
                squared_error += _accumulate_adjoints(
                    tape, memory_pointer, table, columns, advance(rows, start), block_row_count, weights
                )
            _collect_gradient(tape, memory_pointer, scaling, state, stop - first, row_count)
            learning_rate_scale = 1 - (1 - schedule.final_rate) * step_count / final_step
            step_count, beta_powers = (
                step_count + 1,
                (beta_powers[0] * ADAM_BETA1, beta_powers[1] * ADAM_BETA2),
            )
            update_parameters(scaling, state, schedule.adaptive, learning_rate_scale, beta_powers)
        if squared_error <= row_count * schedule.tolerance**2:
            break
    return step_count


def update_parameters(
    scaling: ParameterScaling,
    state: Array,
    is_adam: bool,
    learning_rate_scale: float,
    beta_powers: tuple[float, float],
) -> None:
    """Take one step against `state[GRADIENT]`, by Adam if `is_adam`, within the bounds of `scaling`.

    `learning_rate_scale` multiplies the learning rates, and `beta_powers` includes this step.
    """
    learning_rate_scale, bias_correction = (
        learning_rate_scale / (1 - beta_powers[0]) if is_adam else learning_rate_scale,
        1 / (1 - beta_powers[1]),
    )
    for j in range(state.shape[1]):
        direction = state[GRADIENT, j]
        if is_adam:
            state[FIRST_MOMENT, j] += (1 - ADAM_BETA1) * (direction - state[FIRST_MOMENT, j])
            state[SECOND_MOMENT, j] += (1 - ADAM_BETA2) * (direction * direction - state[SECOND_MOMENT, j])
            # The epsilon keeps the rounding error of a finite difference from being amplified.
            direction = state[FIRST_MOMENT, j] / (np.sqrt(bias_correction * state[SECOND_MOMENT, j]) + 1e-6)
        updated = state[PARAMETERS, j] - learning_rate_scale * scaling.learning_rates[j] * direction
        state[PARAMETERS, j] = min(max(updated, scaling.lower[j]), scaling.upper[j])


def predict_rows(
    tape: CompiledTape,
    memory: Array,
    scaling: ParameterScaling,
    state: Array,
    table: Array,
    columns: Indices,
    rows: Indices,
    out: Any,
) -> None:
    """Write to `out` the first output of `tape` on the `rows` of `table`."""
    memory_pointer = advance(memory, 0)
    _set_parameters(tape, memory_pointer, scaling, state)
    for start in range(0, len(rows), tape.block_size):
        row_count = min(tape.block_size, len(rows) - start)
        _load_block(tape, memory_pointer, table, columns, advance(rows, start), row_count)
        run_block(advance(tape.active_code, 0), memory_pointer, row_count)
        for i in range(row_count):
            out[start + i] = memory_pointer[tape.output_offsets[0] + i]


def _set_parameters(
    tape: CompiledTape, memory_pointer: FloatPointer, scaling: ParameterScaling, state: Array
) -> None:
    for j in range(len(tape.slots)):
        offset, parameter_index = tape.slots[j, 0], tape.slots[j, 1]
        memory_pointer[offset], memory_pointer[tape.memory_size + offset] = (
            scaling.origin[parameter_index]
            + scaling.scale[parameter_index] * state[PARAMETERS, parameter_index],
            0.0,
        )


def _load_block(
    tape: CompiledTape,
    memory_pointer: FloatPointer,
    table: Array,
    columns: Indices,
    rows: Any,
    row_count: int,
) -> None:
    for j in range(len(tape.source_offsets)):
        for i in range(row_count):
            memory_pointer[tape.source_offsets[j] + i] = table[columns[j], rows[i]]
    run_block(advance(tape.passive_code, 0), memory_pointer, row_count)


def _accumulate_adjoints(
    tape: CompiledTape,
    memory_pointer: FloatPointer,
    table: Array,
    columns: Indices,
    rows: Any,
    row_count: int,
    weights: Array,
) -> float:
    """Add one block's contribution to the adjoints, and return its squared error. NaN rows are ignored."""
    run_block(advance(tape.active_code, 0), memory_pointer, row_count)
    adjoints, total = advance(memory_pointer, tape.memory_size), 0.0
    for j in range(len(tape.output_offsets)):
        offset, column = tape.output_offsets[j], columns[len(tape.source_offsets) + j]
        if tape.loss_mask[j]:
            for i in range(row_count):
                loss = memory_pointer[offset + i] - table[column, rows[i]]
                adjoints[offset + i] = weights[j] if loss < np.inf else 0.0
                total += weights[j] * loss if loss < np.inf else 0.0
            continue
        for i in range(row_count):
            residual = memory_pointer[offset + i] - table[column, rows[i]]
            residual = residual if abs(residual) < np.inf else 0.0
            adjoints[offset + i] = weights[j] * residual
            total += weights[j] * residual * residual
    step_sizes, scratch = (
        advance(memory_pointer, 2 * tape.memory_size),
        advance(memory_pointer, 3 * tape.memory_size),
    )
    run_reverse_pass(
        advance(tape.edges, 0), len(tape.edges), memory_pointer, adjoints, step_sizes, scratch, row_count
    )
    return total


def _collect_gradient(
    tape: CompiledTape,
    memory_pointer: FloatPointer,
    scaling: ParameterScaling,
    state: Array,
    batch_size: int,
    row_count: int,
) -> None:
    """Write the mean gradient by the scaled parameters to `state`, from the adjoints of their slots."""
    gradient, inverse_batch_size = advance(state, GRADIENT * state.shape[1]), 1 / batch_size
    for parameter_index in range(state.shape[1]):
        gradient[parameter_index] = (
            scaling.l2_penalties[parameter_index] * state[PARAMETERS, parameter_index] * (1 / row_count)
        )
    for j in range(len(tape.slots)):
        offset, parameter_index = tape.slots[j, 0], tape.slots[j, 1]
        gradient[parameter_index] += (
            memory_pointer[tape.memory_size + offset] * scaling.scale[parameter_index] * inverse_batch_size
        )


def train_replicas(
    network: tuple[CompiledTape, Array, ParameterScaling, DescentSchedule],
    data: tuple[Array, Indices, Indices, Indices],
    parameters: Array,
    predictions: Array,
) -> None:
    """Train one `network` for each row of `columns` and each partition `rows[bounds[i] : bounds[i + 1]]`.

    `data` is (table, columns, rows, bounds). The results are written to `parameters` and `predictions`.
    """
    (tape, memory, scaling, schedule), (table, columns, rows, bounds) = network, data
    state, weights, all_rows = np.empty((4, parameters.shape[2])), np.ones(1), np.arange(table.shape[1])
    for subset in range(len(columns)):
        for partition in range(len(bounds) - 1):
            state.fill(0.0)
            partition_rows = rows[bounds[partition] : bounds[partition + 1]]
            run_descent(
                tape, memory, scaling, schedule, state, 0, table, columns[subset], partition_rows, weights
            )
            predict_rows(
                tape, memory, scaling, state, table, columns[subset], all_rows, predictions[subset, partition]
            )
            for parameter_index in range(parameters.shape[2]):
                parameters[subset, partition, parameter_index] = state[PARAMETERS, parameter_index]
