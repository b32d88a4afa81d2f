"""Block kernels with state. A ring buffer holds its head index, followed by the last `lag` values."""

from fuzzydsl.engine.kernels.pointers import FloatPointer


def read_lag(
    row_count: int, out: FloatPointer, values: FloatPointer, ring_buffer: FloatPointer, lag: int
) -> None:
    """Write to `out` the `values` from `lag` rows earlier, reading rows of past blocks in `ring_buffer`."""
    head = int(ring_buffer[0])
    for i in range(row_count):
        out[i] = ring_buffer[1 + (head + i) % lag] if i < lag else values[i - lag]


def update_ring_buffer(row_count: int, values: FloatPointer, ring_buffer: FloatPointer, lag: int) -> None:
    """Store the last `lag` of the block's `values` in `ring_buffer`."""
    head = int(ring_buffer[0])
    for i in range(max(0, row_count - lag), row_count):
        ring_buffer[1 + (head + i) % lag] = values[i]
    ring_buffer[0] = (head + row_count) % lag


def fill_forward(
    row_count: int, out: FloatPointer, values: FloatPointer, support: FloatPointer, last_value: FloatPointer
) -> None:
    """Write to `out` the `values` where `support` is positive, and elsewhere the held `last_value`."""
    for i in range(row_count):
        if support[i] > 0 and values[i] == values[i]:
            last_value[0] = values[i]
        out[i] = values[i] if support[i] > 0 else last_value[0]
