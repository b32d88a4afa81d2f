"""Compiled implementations of `kernels.pointers`, `where`, `clip`, `exp` and `log`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from fuzzydsl.engine.kernels import pointers
from fuzzydsl.plugins.facts import where

FLOAT_POINTER, CODE_POINTER = types.CPointer(types.float64), types.CPointer(types.int64)
OPERATOR_SIGNATURE = types.void(FLOAT_POINTER, FLOAT_POINTER, FLOAT_POINTER, FLOAT_POINTER, types.int64)
BLOCK_KERNEL_SIGNATURE = types.int64(CODE_POINTER, types.int64, FLOAT_POINTER, types.int64)

LOG2_E = 1 / math.log(2)
#: ln 2 in two parts. The high part has few enough bits for its product with an integer to be exact.
LN2_HIGH, LN2_LOW = 0.693145751953125, 1.4286068203094173e-06
EXP_COEFFICIENTS = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
LOG_COEFFICIENTS = tuple(2 / k for k in range(21, 1, -2))


def _lower_advance_pointer(typing_context: Any, values: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = arguments[0]
        if isinstance(values, types.Array):
            start = context.make_array(values)(context, builder, start).data
        return builder.gep(start, [arguments[1]], inbounds=True)

    return types.CPointer(values.dtype)(values, types.int64), generate


def _lower_limit_view(typing_context: Any, values: Any, size: Any) -> Any:
    return values(values, types.int64), lambda context, builder, signature, arguments: arguments[0]


def _make_pointer_cast(pointer_type: Any) -> Any:
    def lower_cast(typing_context: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(pointer_type))

        return pointer_type(types.int64), generate

    return intrinsic(lower_cast)


def _generate_indirect_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, *call_arguments = arguments
    is_void = signature.return_type == types.void
    function_type = ir.FunctionType(
        ir.VoidType() if is_void else ir.IntType(64), [value.type for value in call_arguments]
    )
    result = builder.call(builder.inttoptr(address, function_type.as_pointer()), call_arguments)
    return context.get_dummy_value() if is_void else result


def _lower_call_operator(
    typing_context: Any, operator: Any, out: Any, a: Any, b: Any, parameters: Any, count: Any
) -> Any:
    return types.void(types.int64, *OPERATOR_SIGNATURE.args), _generate_indirect_call


def _lower_call_block_kernel(
    typing_context: Any, kernel: Any, code: Any, offset: Any, memory: Any, count: Any
) -> Any:
    return types.int64(types.int64, *BLOCK_KERNEL_SIGNATURE.args), _generate_indirect_call


def _lower_is_same_pointer(typing_context: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.icmp_unsigned("==", *arguments)

    return types.boolean(FLOAT_POINTER, FLOAT_POINTER), generate


def _lower_select(typing_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(*arguments)

    result_type = typing_context.unify_types(types.unliteral(if_true), types.unliteral(if_false))
    return result_type(types.boolean, result_type, result_type), generate


select, is_same_pointer, to_code_pointer = (
    intrinsic(_lower_select),
    intrinsic(_lower_is_same_pointer),
    _make_pointer_cast(CODE_POINTER),
)


def _make_where_overload(condition: Any, if_true: Any, if_false: Any) -> Callable[..., Any]:
    if any(isinstance(argument, types.Array) for argument in (condition, if_true, if_false)):
        return lambda condition, if_true, if_false: np.where(condition, if_true, if_false)
    return lambda condition, if_true, if_false: select(condition, if_true, if_false)


def _clip(a: Any, a_min: Any, a_max: Any) -> Any:
    return np.clip(a, a_min, a_max)


def _make_clip_overload(a: Any, a_min: Any, a_max: Any) -> Callable[..., Any]:
    if isinstance(a_min, types.NoneType):
        return lambda a, a_min, a_max: np.minimum(a, a_max)
    if isinstance(a_max, types.NoneType):
        return lambda a, a_min, a_max: np.maximum(a, a_min)
    return lambda a, a_min, a_max: np.minimum(np.maximum(a, a_min), a_max)


def _exp(x: Any) -> Any:
    return np.exp(x)


def _make_exp_overload(x: Any) -> Callable[..., Any]:
    """Return a vectorisable `exp` that is accurate to one ulp. The C library's `exp` is scalar."""

    def exp(x: Any) -> Any:
        bounded = select(x < -750.0, -750.0, select(x > 710.0, 710.0, x))
        exponent = np.rint(bounded * LOG2_E)
        remainder = bounded - exponent * LN2_HIGH - exponent * LN2_LOW
        series = 0.0
        for coefficient in EXP_COEFFICIENTS:
            series = series * remainder + coefficient
        # Scaling by two factors gives gradual underflow to subnormal results.
        half_exponent = np.floor(0.5 * exponent)
        return series * compute_power_of_two(half_exponent) * compute_power_of_two(exponent - half_exponent)

    return exp if x == types.float64 else lambda x: np.exp(x)


def _lower_power_of_two(typing_context: Any, exponent: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Adding 2^52 puts a small integer in the lowest bits, which are then shifted into the exponent.
        bits = builder.bitcast(builder.fadd(arguments[0], ir.DoubleType()(2.0**52 + 1023)), ir.IntType(64))
        return builder.bitcast(builder.shl(bits, ir.IntType(64)(52)), ir.DoubleType())

    return types.float64(types.float64), generate


def _log(x: Any) -> Any:
    return np.log(x)


def _make_log_overload(x: Any) -> Callable[..., Any]:
    """Return a vectorisable `log`.

    With x = 2^k m and s = (m - 1) / (m + 1), log m = 2 (s + s³/3 + s⁵/5 + ...).
    """

    def log(x: Any) -> Any:
        normal = select(x < 1e-300, x * 2.0**64, select(x > 1e300, x * 2.0**-64, x))
        exponent = extract_exponent(normal * math.sqrt(2))
        remainder = normal * compute_power_of_two(-exponent) - 1
        exponent += select(x < 1e-300, -64.0, select(x > 1e300, 64.0, 0.0))
        s, series = remainder / (2 + remainder), 0.0
        for coefficient in LOG_COEFFICIENTS:
            series = (series + coefficient) * (s * s)
        result = exponent * LN2_HIGH + (remainder - s * (remainder - series) + exponent * LN2_LOW)
        return select(x > 0, select(x < np.inf, result, x), select(x == 0, -np.inf, np.nan))

    return log if x == types.float64 else lambda x: np.log(x)


def _lower_extract_exponent(typing_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        int64, double = ir.IntType(64), ir.DoubleType()
        bits = builder.lshr(builder.bitcast(arguments[0], int64), int64(52))
        shifted = builder.bitcast(builder.or_(bits, builder.bitcast(double(2.0**52), int64)), double)
        return builder.fsub(shifted, double(2.0**52 + 1023))

    return types.float64(types.float64), generate


compute_power_of_two, extract_exponent = intrinsic(_lower_power_of_two), intrinsic(_lower_extract_exponent)

overload(_exp, strict=False, jit_options={"fastmath": {"contract"}, "forceinline": True})(_make_exp_overload)
overload(_log, strict=False, jit_options={"fastmath": {"contract"}, "forceinline": True})(_make_log_overload)
overload(where, strict=False)(_make_where_overload)
overload(_clip, strict=False)(_make_clip_overload)

#: These functions are so long that LLVM would not inline their callers, which prevents vectorisation.
INLINE_CALLERS_OF = frozenset({"log"})

#: Keyed by the `id` of the original. On scalars, `np.where` allocates and `np.clip` does not compile.
REPLACEMENTS = {
    id(pointers.advance): intrinsic(_lower_advance_pointer),
    id(pointers.limit_view): intrinsic(_lower_limit_view),
    id(pointers.to_float_pointer): _make_pointer_cast(FLOAT_POINTER),
    id(pointers.call_operator): intrinsic(_lower_call_operator),
    id(pointers.call_block_kernel): intrinsic(_lower_call_block_kernel),
    id(where): where,
    id(np.where): where,
    id(np.clip): _clip,
    id(np.exp): _exp,
    id(np.log): _log,
    id(is_same_pointer): is_same_pointer,
    id(to_code_pointer): to_code_pointer,
}
