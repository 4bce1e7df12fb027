"""Pointers, and hints to the compiler, for the innermost loops."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """The first element of a contiguous array. Unlike an array, it spends nothing on negative indices."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), emit


@intrinsic
def advance(typing: Any, start: Any, count: Any) -> Any:
    """A pointer `count` elements further on."""
    return start(start, types.int64), lambda context, builder, _, args: builder.gep(args[0], args[1:])


@intrinsic
def keep_rolled(typing: Any) -> Any:
    """Stops the enclosing loop from being unrolled or vectorised, at no cost when it runs.

    Most nodes have few rows, and each further copy of a loop is one more exit to mispredict.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.void(), emit


@intrinsic
def keep_apart(typing: Any) -> Any:
    """Stops the enclosing helper from being inlined, so that its loop has all the registers to itself."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.discard("alwaysinline")
        builder.function.attributes.add("noinline")

    return types.void(), emit
