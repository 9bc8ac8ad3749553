"""Explicit vectors for Numba kernels.

A vector holds `LANES` numbers, or `WORDS` 64-bit words. Arithmetic works lane by lane and keeps the
lanes' type; a scalar on the right stands for a vector of copies. A comparison gives a 64-bit mask with
a bit per lane. All of it is portable LLVM code, split into whatever registers the processor has.
Indices count from the start of a contiguous array, whatever its shape, and are not checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import DTypeLike

LANES = 64
WORDS = 8
CACHE_LINE = 64

Layout = dict[str, tuple[tuple[int, ...], DTypeLike]]
"""The shape and type of each named array."""

_INDEX = ir.IntType(32)
_MASK = ir.VectorType(ir.IntType(1), LANES)


def round_up(size: int, multiple: int = LANES) -> int:
    return -(-size // multiple) * multiple


def sizes(layout: Layout) -> list[int]:
    """Return the bytes that each array of a layout takes."""
    return [round_up(math.prod(shape) * np.dtype(dtype).itemsize, CACHE_LINE) for shape, dtype in layout.values()]


def allocate(layout: Layout) -> dict[str, np.ndarray]:
    """Zeroed arrays that each start on a cache line. They share one block, so that it gets huge pages."""
    block = np.zeros(sum(sizes(layout)) + CACHE_LINE, np.uint8)
    start, arrays = -block.ctypes.data % CACHE_LINE, {}
    for (name, (shape, dtype)), size in zip(layout.items(), sizes(layout), strict=True):
        arrays[name] = np.ndarray(shape, dtype, block, start)
        start += size
    return arrays


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = WORDS if dtype == types.uint64 else LANES
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


class Emitter:
    """The LLVM builder at a call, with the call's arguments and their Numba types."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = signature.args, context.get_value_type(signature.return_type)

    def scalar(self, position: int, dtype: Any) -> Any:
        return self.context.cast(self.builder, self.values[position], self.types[position], dtype)

    def vector(self, position: int, vector: Vector) -> Any:
        if self.types[position] == vector:
            return self.values[position]
        empty = self.context.get_value_type(vector)(ir.Undefined)
        first = self.builder.insert_element(empty, self.scalar(position, vector.dtype), _INDEX(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(_INDEX, vector.lanes)(None))

    def address(self, pointee: Any, unit: Any = None) -> Any:
        """Return the address in the first argument that the second names, in elements or in another `unit`."""
        start = self.context.make_array(self.types[0])(self.context, self.builder, self.values[0]).data
        start = self.builder.bitcast(start, unit.as_pointer()) if unit else start
        element = self.builder.gep(start, [self.scalar(1, types.intp)])
        return self.builder.bitcast(element, pointee.as_pointer())

    def call(self, name: str, *arguments: Any) -> Any:
        module, kind = self.builder.module, ir.FunctionType(self.result, [argument.type for argument in arguments])
        return self.builder.call(module.globals.get(name) or ir.Function(module, kind, name), arguments)


def emits(signature: Any, emit: Callable[[Emitter], Any]) -> tuple[Any, Callable[..., Any]]:
    """Return what a Numba intrinsic returns: its signature, and the function that writes its code."""
    return signature, lambda *call: emit(Emitter(*call))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    return emits(Vector(array.dtype)(array, index), lambda e: e.builder.load(e.address(e.result), align=1))


@intrinsic
def load_bytes(_: Any, array: Any, byte: Any) -> Any:
    signature = Vector(types.uint8)(array, byte)
    return emits(signature, lambda e: e.builder.load(e.address(e.result, ir.IntType(8)), align=1))


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(e: Emitter) -> None:
        vector = e.vector(2, Vector(array.dtype))
        e.builder.store(vector, e.address(vector.type), align=1)

    return emits(types.void(array, index, value), emit)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching an element's cache line. An index out of bounds does no harm."""

    def emit(e: Emitter) -> None:
        e.result = ir.VoidType()
        e.call("llvm.prefetch.p0", e.address(ir.IntType(8)), _INDEX(0), _INDEX(2), _INDEX(1))

    return emits(types.void(array, index), emit)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return emits(Vector(value)(value), lambda e: e.vector(0, Vector(value)))


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Return `chosen` in the lanes whose bit is set in `mask`, and the vector `other` in the rest."""

    def emit(e: Emitter) -> Any:
        lanes = e.builder.bitcast(e.scalar(0, types.uint64), _MASK)
        return e.builder.select(lanes, e.vector(1, other), e.values[2])

    return emits(other(mask, chosen, other), emit)


@intrinsic
def to_float(_: Any, vector: Any) -> Any:
    convert = "sitofp" if vector.dtype.signed else "uitofp"
    return emits(Vector(types.float32)(vector), lambda e: getattr(e.builder, convert)(e.values[0], e.result))


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """Return `left * right + addend` on float32 lanes, rounded once."""
    return emits(
        left(left, right, addend),
        lambda e: e.call(f"llvm.fma.v{LANES}f32", *(e.vector(i, left) for i in range(3))),
    )


@intrinsic
def first_lane(_: Any, vector: Any) -> Any:
    """Return the first lane as a number. The compiler leaves out the work on the others."""
    return emits(vector.dtype(vector), lambda e: e.builder.extract_element(e.values[0], _INDEX(0)))


@intrinsic
def reinterpret(_: Any, vector: Any) -> Any:
    """Return the bits of float32 lanes as int32 lanes, or the other way round."""
    other = types.int32 if vector.dtype == types.float32 else types.float32
    return emits(Vector(other)(vector), lambda e: e.builder.bitcast(e.values[0], e.result))


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """Return the sum of float32 lanes, added in halves so that every processor rounds alike."""

    def emit(e: Emitter) -> Any:
        lanes = e.values[0]
        while half := lanes.type.count // 2:
            picks = (ir.VectorType(_INDEX, half)(list(range(start, start + half))) for start in (0, half))
            lanes = e.builder.fadd(*(e.builder.shuffle_vector(lanes, lanes, pick) for pick in picks))
        return e.builder.extract_element(lanes, _INDEX(0))

    return emits(types.float32(vector), emit)


def _binary(emit: Callable[[Emitter, Any, Any], Any], result: Any = None) -> Any:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        return emits((result or left)(left, right), lambda e: emit(e, e.values[0], e.vector(1, left)))

    return operation


def _is_float(e: Emitter) -> bool:
    return isinstance(e.types[0].dtype, types.Float)


def _instruction(for_integers: str, for_floats: str = "") -> Any:
    return _binary(lambda e, a, b: getattr(e.builder, for_floats if _is_float(e) else for_integers)(a, b))


def _compare(e: Emitter, symbol: str, left: Any, right: Any) -> Any:
    if _is_float(e):
        return e.builder.fcmp_ordered(symbol, left, right)
    return (e.builder.icmp_signed if e.types[0].dtype.signed else e.builder.icmp_unsigned)(symbol, left, right)


def _comparison(symbol: str) -> Any:
    return _binary(lambda e, a, b: e.builder.bitcast(_compare(e, symbol, a, b), e.result), types.uint64)


def _overload(symbol: Callable[..., Any], operation: Any) -> None:
    @overload(symbol, jit_options={"forceinline": True})
    def on_vectors(left: Any, right: Any) -> Any:
        def apply(left: Any, right: Any) -> Any:
            return operation(left, right)

        return apply if isinstance(left, Vector) else None


maximum = _binary(lambda e, a, b: e.builder.select(_compare(e, ">", a, b), a, b))
saturating_add = _binary(lambda e, a, b: e.call(f"llvm.uadd.sat.v{LANES}{a.type.element}", a, b))
saturating_subtract = _binary(lambda e, a, b: e.call(f"llvm.usub.sat.v{LANES}{a.type.element}", a, b))

_overload(operator.add, _instruction("add", "fadd"))
_overload(operator.sub, _instruction("sub", "fsub"))
_overload(operator.mul, _instruction("mul", "fmul"))
_overload(operator.truediv, _instruction("", "fdiv"))
_overload(operator.and_, _instruction("and_"))
_overload(operator.or_, _instruction("or_"))
_overload(operator.xor, _instruction("xor"))
_overload(operator.lshift, _instruction("shl"))
_overload(operator.rshift, _instruction("lshr"))
_overload(operator.ge, _comparison(">="))
_overload(operator.gt, _comparison(">"))
