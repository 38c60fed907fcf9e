# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators, allow-subclassing-any
"""Short float32 vectors as values, so that `user.factors += rate * item.factors` is SIMD code.

numba would allocate an array for each such expression. Here it is a few instructions, always in
the same order, so a result never depends on where a row lies in memory.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.misc import CPointer
from numba.extending import intrinsic, models, overload, register_model

from livefactors.jit import Array, Row
from livefactors.model.kernel.intrinsics import call

Vector = Any
_FLOAT = ir.FloatType()


class _Vector(types.Type):
    def __init__(self, size):
        self.size = size
        super().__init__(f"Vector{size}")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager, kind):
        super().__init__(manager, kind, ir.VectorType(_FLOAT, kind.size))


class _Row(types.Record):
    @property
    def dtype(self):
        return np.dtype((np.void, self.size))  # numpy has no name for a vector field

    def can_convert_to(self, context, other):
        return None  # never reuse code that was compiled for another layout


register_model(_Row)(models.RecordModel)


@intrinsic
def _with_vectors(_, rows):
    def retyped(kind):
        is_vector = isinstance(kind, types.NestedArray) and kind.dtype == types.float32
        return _Vector(kind.nitems) if is_vector else kind

    fields: list[Any] = [
        (name, {"type": retyped(field.type), "offset": field.offset})
        for name, field in rows.dtype.fields.items()
    ]
    row = _Row(fields, rows.dtype.size, aligned=False)
    return rows.copy(dtype=row)(rows), lambda context, builder, signature, arguments: arguments[0]


def _lanes(context, builder, value, kind, size):
    """A vector as it is, or a number repeated in every lane."""
    if isinstance(kind, _Vector):
        return value
    return _repeated(builder, context.cast(builder, value, kind, types.float32), size)


def _repeated(builder, number, size):
    empty = ir.VectorType(number.type, size)(ir.Undefined)
    first = builder.insert_element(empty, number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(cgutils.int32_t, size)(None))


def _lanewise(instruction):
    """An operation on two vectors, or on a vector and a number."""

    @intrinsic
    def apply(_, left, right):
        vector = left if isinstance(left, _Vector) else right

        def emit(context, builder, signature, arguments):
            pairs = zip(arguments, signature.args, strict=True)
            return instruction(builder, *(_lanes(context, builder, *p, vector.size) for p in pairs))

        return vector(left, right), emit

    return apply


def _define(instruction, *operators):
    apply = _lanewise(lambda builder, a, b: instruction(builder, a, b, flags=["contract"]))

    def choose(left, right):
        if isinstance(left, _Vector) or isinstance(right, _Vector):
            return lambda left, right: apply(left, right)
        return None

    for symbol in operators:
        overload(symbol, jit_options={"forceinline": True, "_nrt": False})(choose)


_define(ir.IRBuilder.fadd, operator.add, operator.iadd)
_define(ir.IRBuilder.fsub, operator.sub, operator.isub)
_define(ir.IRBuilder.fmul, operator.mul, operator.imul)
_define(ir.IRBuilder.fdiv, operator.truediv, operator.itruediv)


def _larger(builder, a, b):
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder, a, b):
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@intrinsic
def _total(_, vector):
    def emit(context, builder, signature, arguments):
        name = f"llvm.vector.reduce.fadd.v{vector.size}f32"
        result = call(builder, name, _FLOAT, _FLOAT(-0.0), arguments[0])
        result.fastmath.add("reassoc")
        return result

    return types.float32(vector), emit


@intrinsic
def _lane(_, vector, position):
    def emit(context, builder, signature, arguments):
        return builder.extract_element(*arguments)

    return types.float32(vector, types.intp), emit


@intrinsic
def _lanes_of(_, vector):
    def emit(context, builder, signature, arguments):
        return builder.bitcast(
            cgutils.alloca_once_value(builder, arguments[0]), _FLOAT.as_pointer()
        )

    return CPointer(types.float32)(vector), emit


@intrinsic
def _with_lane(_, vector, position, value):
    def emit(context, builder, signature, arguments):
        # An insertion at a position that is not constant would go through memory, and stall.
        whole = ir.VectorType(cgutils.int32_t, vector.size)
        chosen = _repeated(builder, builder.trunc(arguments[1], cgutils.int32_t), vector.size)
        is_chosen = builder.icmp_signed("==", chosen, whole(list(range(vector.size))))
        return builder.select(
            is_chosen, _repeated(builder, arguments[2], vector.size), arguments[0]
        )

    return vector(vector, types.intp, types.float32), emit


@intrinsic
def _as_vector(_, field):
    def emit(context, builder, signature, arguments):
        data = context.make_array(field)(context, builder, arguments[0]).data
        whole = ir.VectorType(context.get_data_type(field.dtype), field.nitems)
        numbers = builder.load(builder.bitcast(data, whole.as_pointer()), align=1)
        return builder.uitofp(numbers, ir.VectorType(_FLOAT, field.nitems))

    return _Vector(field.nitems)(field), emit


@intrinsic
def _looked_up(_, table, field):
    def emit(context, builder, signature, arguments):
        rows, keys = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        last = builder.sub(rows.nitems, rows.nitems.type(1))
        found = ir.VectorType(context.get_data_type(table.dtype), field.nitems)(ir.Undefined)
        for at in map(cgutils.int32_t, range(field.nitems)):
            key = builder.zext(builder.load(builder.gep(keys.data, [at]), align=1), last.type)
            key = builder.select(builder.icmp_unsigned("<", key, last), key, last)
            found = builder.insert_element(found, builder.load(builder.gep(rows.data, [key])), at)
        return builder.sitofp(found, ir.VectorType(_FLOAT, field.nitems))

    return _Vector(field.nitems)(table, field), emit


@intrinsic
def _sqrt(_, vector):
    def emit(context, builder, signature, arguments):
        return call(builder, f"llvm.sqrt.v{vector.size}f32", arguments[0].type, arguments[0])

    return vector(vector), emit


def _polynomial(builder, x, coefficients):
    """By Estrin's scheme, in which few steps wait for one another. The constant term is first."""
    terms, name = [x.type(one) for one in coefficients], f"llvm.fmuladd.v{x.type.count}f32"
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        odd = terms[-1:] if len(terms) % 2 else []
        terms = [call(builder, name, x.type, high, x, low) for low, high in pairs] + odd
        x = builder.fmul(x, x)
    return terms[0]


@intrinsic
def _exp(_, vector):
    def emit(context, builder, signature, arguments):
        floats, whole = arguments[0].type, ir.VectorType(cgutils.int32_t, vector.size)
        power = _larger(builder, arguments[0], floats(-40.0))  # denormal numbers are slow
        power = builder.fmul(power, floats(1 / math.log(2)))
        nearest = call(builder, f"llvm.rint.v{vector.size}f32", floats, power)
        taylor = [math.log(2) ** n / math.factorial(n) for n in range(7)]  # of 2^rest
        series = _polynomial(builder, builder.fsub(power, nearest), taylor)
        exponent = builder.shl(builder.fptosi(nearest, whole), whole(23))
        return builder.bitcast(builder.add(builder.bitcast(series, whole), exponent), floats)

    return vector(vector), emit


@intrinsic
def _log(_, vector):
    def emit(context, builder, signature, arguments):
        floats, whole = arguments[0].type, ir.VectorType(cgutils.int32_t, vector.size)
        bits = builder.bitcast(arguments[0], whole)
        # x = 2^exponent × rest, with the rest between √½ and √2
        exponent = builder.ashr(builder.sub(bits, whole(0x3F3504F3)), whole(23))
        rest = builder.bitcast(builder.sub(bits, builder.shl(exponent, whole(23))), floats)
        ratio = builder.fdiv(builder.fsub(rest, floats(1.0)), builder.fadd(rest, floats(1.0)))
        # ln(rest) = 2 artanh(ratio), by its series
        series = _polynomial(builder, builder.fmul(ratio, ratio), [2 / n for n in (1, 3, 5, 7)])
        octaves = builder.fmul(builder.sitofp(exponent, floats), floats(math.log(2)))
        return builder.fadd(octaves, builder.fmul(series, ratio))

    return vector(vector), emit


def _interest_of(item):
    raise NotImplementedError("This exists only in compiled code.")


@overload(_interest_of, jit_options={"forceinline": True, "_nrt": False})
def _(item):
    return (lambda item: item.interest) if "interest" in item.fields else lambda item: item.factors


@intrinsic
def _noise(_, like, seed):
    def emit(context, builder, signature, arguments):
        whole = ir.VectorType(cgutils.int32_t, like.size)
        floats = arguments[0].type
        bits = _repeated(builder, arguments[1], like.size)
        bits = builder.add(bits, whole([n * 0x9E3779B9 % 2**31 for n in range(like.size)]))
        for multiplier in (0x7FEB352D, 0x21F0AAAD, 0x735A2D97):
            bits = builder.mul(builder.xor(bits, builder.lshr(bits, whole(16))), whole(multiplier))
        return builder.fmul(builder.sitofp(bits, floats), floats(math.sqrt(3) / 2**31))

    return like(like, types.uint32), emit


with_vectors: Callable[[Array], Array] = _with_vectors
"""The same rows, with each float32 array field seen as a vector."""
maximum: Callable[[Vector, Vector], Vector] = _lanewise(_larger)
minimum: Callable[[Vector, Vector], Vector] = _lanewise(_smaller)
filled: Callable[[Vector, float], Vector] = _lanewise(lambda builder, like, value: value)
"""A vector as long as the first argument, with one value throughout."""
total: Callable[[Vector], float] = _total
lane: Callable[[Vector, int], float] = _lane
lanes_of: Callable[[Vector], Array] = _lanes_of
"""A copy to be indexed in a loop, where `lane` would copy the vector at every turn."""
with_lane: Callable[[Vector, int, float], Vector] = _with_lane
as_vector: Callable[[Array], Vector] = _as_vector
"""A row's field of unsigned whole numbers."""
looked_up: Callable[[Array, Array], Vector] = _looked_up
"""`looked_up(table, field)` is `table[field]`, of whole numbers. Past its end stands its last."""
exp: Callable[[Vector], Vector] = _exp
"""Good to float32's precision, from -40 to 80. Anything lower counts as -40."""
log: Callable[[Vector], Vector] = _log
"""Of positive numbers, to float32's precision."""
interest_or_factors: Callable[[Row], Vector] = _interest_of
"""An item's `interest`, or its `factors` in a model without ranking."""
sqrt: Callable[[Vector], Vector] = _sqrt
noise: Callable[[Vector, int], Vector] = _noise
"""A vector as long as the first argument, of uniform values with mean 0 and variance 1."""
