"""Sixteen float32 values that a kernel handles as one number.

A loop whose length is only known at run time, such as one over a filter's taps, keeps its sums in memory
when it is left to the compiler. With `Lanes` they stay in vector registers. LLVM maps the type to
whatever the processor has: one AVX-512 register, two of AVX2, four of NEON.

`load` and `store` take a flat offset into a C-contiguous array and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from foveal.numerics.jit import FAST_MATH

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = Lanes()


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any]:
    """Where `array, offset` point, and the type of the vector that lies there."""
    array_type, offset_type = signature.args[:2]
    data = context.make_array(array_type)(context, builder, args[0]).data
    offset = context.cast(builder, args[1], offset_type, types.intp)
    vector = ir.VectorType(context.get_data_type(array_type.dtype), WIDTH)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer()), vector


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """Read from a float32 or uint8 array."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, vector = _address(context, builder, signature, args)
        value = builder.load(pointer, align=1, typ=vector)
        return builder.uitofp(value, _VECTOR) if array.dtype == types.uint8 else value

    if array.layout == "C" and array.dtype in (types.float32, types.uint8):
        return _LANES(array, offset), build
    return None


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write to a float32 array, or truncate into a uint8 one."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, vector = _address(context, builder, signature, args)
        builder.store(builder.fptoui(args[2], vector) if array.dtype == types.uint8 else args[2], pointer, 1)

    if array.layout == "C" and array.dtype in (types.float32, types.uint8):
        return types.void(array, offset, _LANES), build
    return None


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """The same number in every lane."""
    return _LANES(number), lambda context, builder, _, args: _as_lanes(context, builder, args[0], number)


def _unary(name: str, result: Any = _LANES) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(context.get_value_type(result), [_VECTOR])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"{name}.v{WIDTH}f32"), args)

    return intrinsic(lambda typing, value: (result(_LANES), build))


def _lanewise(emit: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    """Code for an operation on two lanes, or on lanes and a number."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = (_as_lanes(context, builder, *arg) for arg in zip(args, signature.args, strict=True))
        return emit(builder, left, right)

    return build


def _choice(comparison: str) -> Any:
    build = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b))
    return intrinsic(lambda typing, left, right: (_LANES(left, right), build))


def _define(symbol: Any, instruction: str) -> None:
    build = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=FAST_MATH))
    type_callable(symbol)(lambda _: lambda left, right: _LANES if _LANES in (left, right) else None)
    for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(symbol, *operands)(build)


sqrt = _unary("llvm.sqrt")
absolute = _unary("llvm.fabs")
largest = _unary("llvm.vector.reduce.fmax", types.float32)
maximum = _choice(">")
minimum = _choice("<")
for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)
