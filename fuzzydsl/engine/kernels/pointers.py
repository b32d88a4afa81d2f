"""The primitives through which kernels access memory and call other kernels.

When interpreted, a pointer is a NumPy view and a kernel is a Python callable. The compiler replaces these
functions with machine pointers and indirect calls. The three annotations declare a block kernel's
arguments.
"""

from typing import Annotated, Any

#: A pointer into memory. A register is `row_count` consecutive floats.
FloatPointer = Annotated[Any, "float pointer"]
#: A pointer into the code, whose integers are counts, memory offsets and kernels.
CodePointer = Annotated[Any, "code pointer"]
#: A kernel for `call_operator` or `call_block_kernel`.
KernelHandle = Annotated[Any, "kernel handle"]


def advance(values: Any, offset: int) -> Any:
    """Return a pointer to element `offset` of `values`."""
    return values[offset:]


def limit_view(values: Any, size: int) -> Any:
    """Return the first `size` of `values`. Interpreted code checks that bound; compiled code does not."""
    return values[:size]


def get_region(scratch: FloatPointer, layout: tuple[int, ...], index: int) -> FloatPointer:
    """Return region `index` of `scratch`. `layout` has each region's offset, and then the total size."""
    return limit_view(advance(scratch, layout[index]), layout[index + 1] - layout[index])


def to_float_pointer(address: Any) -> FloatPointer:
    """Return a pointer to the column at `address`. When interpreted, `address` is the array itself."""
    return address


def call_operator(
    operator: KernelHandle,
    out: FloatPointer,
    a: FloatPointer,
    b: FloatPointer,
    parameters: FloatPointer,
    count: int,
) -> None:
    """Set `out[:count] = operator(a[:count], b[:count], *parameters)`. A unary operator ignores `b`."""
    operator(out, a, b, parameters, count)


def call_block_kernel(
    kernel: KernelHandle, code: CodePointer, offset: int, memory: FloatPointer, row_count: int
) -> Any:
    """Run `kernel` with the arguments at `code[offset]`. Return whether to enter its guarded section."""
    return kernel(code, offset, memory, row_count)


def fill(out: FloatPointer, value: float, count: int) -> None:
    """Set the first `count` elements of `out` to `value`."""
    for i in range(count):
        out[i] = value


def copy(out: FloatPointer, values: FloatPointer, count: int) -> None:
    """Copy the first `count` of `values` to `out`."""
    for i in range(count):
        out[i] = values[i]
