"""Vectors for numba, so that a rule written for one split can judge 8 or 16 at once.

They are LLVM's portable vectors, which become AVX-512, AVX2 or NEON as the machine allows.
A scalar operand is converted to the vector's type and repeated.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ..splits import as_float32

# The features that numba compiles for, which are also the key to its cache.
HAS_AVX512 = "+avx512dq" in cpu_target.target_context.codegen().magic_tuple()[2]
WIDTH = 16 if HAS_AVX512 else 8
BYTE_WIDTH = 64  # a vector of bytes has more lanes
_INT32 = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any, width: int | None = None) -> None:
        self.dtype, self.width = dtype, width or (BYTE_WIDTH if dtype == types.uint8 else WIDTH)
        super().__init__(f"Lanes({dtype}, {self.width})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.width))


def _indices(values: Any) -> ir.Constant:
    values = list(values)
    return ir.Constant(ir.VectorType(_INT32, len(values)), values)


def _spans() -> list[int]:
    """The powers of two below WIDTH."""
    return [1 << bit for bit in range(WIDTH.bit_length() - 1)]


def _repeat(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    blank = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, given, lanes.dtype), _INT32(0))
    return builder.shuffle_vector(first, blank, _indices([0] * lanes.width))


def _define(function: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    def vector_type(left: Any, right: Any) -> Any:
        return left if isinstance(left, Lanes) else right

    @type_callable(function)
    def _(context: Any) -> Any:
        def typer(left, right):  # type: ignore[no-untyped-def]  # numba compares signatures
            if isinstance(vector_type(left, right), Lanes):
                return Lanes(types.boolean, vector_type(left, right).width) if compares else vector_type(left, right)

        return typer

    @lower_builtin(function, Lanes, Lanes)
    @lower_builtin(function, Lanes, types.Number)
    @lower_builtin(function, types.Number, Lanes)
    def _(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = vector_type(*signature.args)
        pair = [_repeat(context, builder, *each, lanes) for each in zip(args, signature.args, strict=True)]
        return emit(builder, lanes.dtype, *pair)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, dtype, *pair: getattr(builder, "f" * isinstance(dtype, types.Float) + name)(*pair)


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, left: Any, right: Any) -> Any:
        if isinstance(dtype, types.Float):
            return builder.fcmp_ordered(symbol, left, right)
        return (builder.icmp_signed if dtype.signed else builder.icmp_unsigned)(symbol, left, right)

    return emit


for _function, _name in {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.truediv: "div",
    operator.and_: "and_",
    operator.or_: "or_",
    operator.rshift: "ashr",
}.items():
    _define(_function, _arithmetic(_name))
for _function, _name in {operator.lt: "<", operator.le: "<=", operator.eq: "=="}.items():
    _define(_function, _comparison(_name), compares=True)


@type_callable(as_float32)
def _(context: Any) -> Any:
    return lambda value: Lanes(types.float32) if isinstance(value, Lanes) else None


@lower_builtin(as_float32, Lanes)
def _(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    convert = builder.fptrunc if signature.args[0].dtype == types.float64 else builder.sitofp
    return convert(args[0], context.get_value_type(signature.return_type))


def _vector_address(context: Any, builder: Any, lanes: Lanes, args: Any) -> Any:
    return builder.bitcast(builder.gep(args[0], [args[1]]), context.get_value_type(lanes).as_pointer())


@intrinsic
def load(typing: Any, start: Any, index: Any) -> Any:
    lanes = Lanes(start.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_vector_address(context, builder, lanes, args), align=1)

    return lanes(start, types.int64), emit


@intrinsic
def store(typing: Any, start: Any, index: Any, value: Any) -> Any:
    lanes = Lanes(start.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = _repeat(context, builder, args[2], value, lanes)
        builder.store(vector, _vector_address(context, builder, lanes, args), align=1)

    return types.void(start, types.int64, value), emit


@intrinsic
def repeat(typing: Any, value: Any) -> Any:
    lanes = Lanes(value)
    return lanes(value), lambda context, builder, _, args: _repeat(context, builder, args[0], value, lanes)


@intrinsic
def lane_numbers(typing: Any) -> Any:
    return Lanes(types.int32)(), lambda *_: _indices(range(WIDTH))


@intrinsic
def narrow(typing: Any, vector: Any) -> Any:
    """From int64 to int32."""
    lanes = Lanes(types.int32)
    return lanes(vector), lambda context, builder, _, args: builder.trunc(args[0], context.get_value_type(lanes))


@intrinsic
def as_float64(typing: Any, vector: Any) -> Any:
    lanes = Lanes(types.float64)
    return lanes(vector), lambda context, builder, _, args: builder.sitofp(args[0], context.get_value_type(lanes))


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    lanes = chosen if isinstance(chosen, Lanes) else otherwise

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _repeat(context, builder, args[1], chosen, lanes)
        return builder.select(args[0], first, _repeat(context, builder, args[2], otherwise, lanes))

    return lanes(mask, chosen, otherwise), emit


@intrinsic
def running_sum(typing: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, zeros = args[0], ir.Constant(args[0].type, None)
        for span in _spans():
            # The upper half of each block of 2 * span lanes adds the last lane of its lower half.
            sources = (lane // span * span - 1 if lane & span else WIDTH for lane in range(WIDTH))
            value = builder.add(value, builder.shuffle_vector(value, zeros, _indices(sources)))
        return value

    return vector(vector), emit


@intrinsic
def repeat_last(typing: Any, vector: Any) -> Any:
    last = _indices([WIDTH - 1] * WIDTH)
    return vector(vector), lambda context, builder, _, args: builder.shuffle_vector(args[0], args[0], last)


def _reduction(symbol: str) -> Any:
    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            for span in reversed(_spans()):
                other = builder.shuffle_vector(value, value, _indices(i ^ span for i in range(WIDTH)))
                value = builder.select(_comparison(symbol)(builder, vector.dtype, value, other), value, other)
            return builder.extract_element(value, _INT32(0))

        return vector.dtype(vector), emit

    return reduce


largest, smallest = _reduction(">"), _reduction("<")
