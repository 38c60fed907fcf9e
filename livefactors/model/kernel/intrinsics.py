# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators, allow-subclassing-any
"""The few things that the kernel asks of the processor directly, through numba's internals."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from livefactors.jit import Array

_BYTES = ir.IntType(8).as_pointer()
_CACHE_LINE = 64


def call(builder, name, returned, *arguments):
    """Call one of LLVM's own functions."""
    signature = ir.FunctionType(returned, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _address(context, builder, kind, array, position):
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [position]), _BYTES)


def _prefetcher(*names):
    """It loads whole elements, or only the named fields of rows that have them."""

    def span(context, kind):
        if not names:
            return 0, context.get_abi_sizeof(context.get_data_type(kind))
        fields = [kind.fields[name] for name in names if name in kind.fields]
        ends = [field.offset + span_of(field.type) for field in fields]
        return min((field.offset for field in fields), default=0), max(ends, default=1)

    def span_of(kind):
        return kind.size if isinstance(kind, types.NestedArray) else kind.bitwidth // 8

    @intrinsic
    def prefetch(_, array, position):
        def emit(context, builder, signature, arguments):
            address = _address(context, builder, array, *arguments)
            start, end = span(context, array.dtype)
            hints = [cgutils.int32_t(hint) for hint in (0, 3, 1)]  # read, keep close, data
            for offset in {*range(start, end, _CACHE_LINE), end - 1 if end > 8 else 0}:
                line = builder.gep(address, [cgutils.intp_t(offset)])
                call(builder, "llvm.prefetch.p0", ir.VoidType(), line, *hints)

        return types.void(array, types.intp), emit

    return prefetch


@intrinsic
def _move(_, array, target, source, count):
    def emit(context, builder, signature, arguments):
        ends = [_address(context, builder, array, arguments[0], at) for at in arguments[1:3]]
        size = context.get_abi_sizeof(context.get_data_type(array.dtype))
        cgutils.raw_memmove(builder, *ends, arguments[3], size)

    return types.void(array, types.intp, types.intp, types.intp), emit


@intrinsic
def _clear(_, array, position):
    def emit(context, builder, signature, arguments):
        size = context.get_abi_sizeof(context.get_data_type(array.dtype))
        cgutils.memset(
            builder, _address(context, builder, array, *arguments), cgutils.intp_t(size), 0
        )

    return types.void(array, types.intp), emit


@intrinsic
def _word_at(_, array, position):
    def emit(context, builder, signature, arguments):
        address = _address(context, builder, array, *arguments)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.int64(array, types.intp), emit


@intrinsic
def _select(_, condition, chosen, otherwise):
    def emit(context, builder, signature, arguments):
        result = builder.select(*arguments)
        result.set_metadata("unpredictable", builder.module.add_metadata([]))
        return result

    return types.int64(types.boolean, types.int64, types.int64), emit


word_at: Callable[[Array, int], int] = _word_at
"""The eight bytes from `array[position]` on, as one number."""
select: Callable[[Any, Any, Any], int] = _select
"""`select(condition, chosen, otherwise)` picks one of two whole numbers with no branch."""
prefetch: Callable[[Array, int], None] = _prefetcher()
"""Start to load `array[position]` into the processor's cache."""
prefetch_first_stage: Callable[[Array, int], None] = _prefetcher("trend_counts", "interest")
"""The same for those fields of an item's row alone. The rows must not be `with_vectors`."""
prefetch_neighbours: Callable[[Array, int], None] = _prefetcher("pairs", "after")
move: Callable[[Array, int, int, int], None] = _move
"""`move(array, target, source, count)` copies elements within an array. They may overlap."""
clear: Callable[[Array, int], None] = _clear
"""Set every byte of `array[position]` to zero."""
