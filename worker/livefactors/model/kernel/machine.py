# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators, allow-subclassing-any
"""How the kernel is compiled, and the few things that it asks of the processor directly."""

import functools
import hashlib
import types as python_types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any
"""One row, whose fields are attributes."""
Array = Any

# Without numba's runtime nothing is allocated and no reference is counted.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_BYTES = ir.IntType(8).as_pointer()
_CACHE_LINE = 64


def inlined(function: Function) -> Function:
    """A part of the kernel. It becomes part of its caller's machine code."""
    return cast(
        Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    )


@functools.cache
def entry_point(function: Callable[..., Any], layout: str = "") -> Callable[..., Any]:
    """`function` compiled for one layout of rows, kept on disk, and run without the GIL.

    numba's cache watches only the function's own file, and can give two layouts one symbol.
    Naming the code after the layout and all of the model's source avoids both.
    """
    named = python_types.FunctionType(function.__code__, function.__globals__)
    named.__qualname__ += "_" + hashlib.sha256(_source() + layout.encode()).hexdigest()[:16]
    return cast(Callable[..., Any], numba.njit(cache=True, nogil=True, **_OPTIONS)(named))


@functools.cache
def _source() -> bytes:
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))


def call(builder, name, returned, *arguments):
    """Call one of LLVM's own functions."""
    signature = ir.FunctionType(returned, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _address(context, builder, kind, array, position):
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [position]), _BYTES)


@intrinsic
def _prefetch(_, array, position):
    def emit(context, builder, signature, arguments):
        start = _address(context, builder, array, *arguments)
        size = context.get_abi_sizeof(context.get_data_type(array.dtype))
        hints = [cgutils.int32_t(hint) for hint in (0, 3, 1)]  # read, keep close, data
        for offset in {*range(0, size, _CACHE_LINE), size - 1 if size > 8 else 0}:
            line = builder.gep(start, [cgutils.intp_t(offset)])
            call(builder, "llvm.prefetch.p0", ir.VoidType(), line, *hints)

    return types.void(array, types.intp), emit


@intrinsic
def _move(_, array, target, source, count):
    def emit(context, builder, signature, arguments):
        ends = [_address(context, builder, array, arguments[0], at) for at in arguments[1:3]]
        size = context.get_abi_sizeof(context.get_data_type(array.dtype))
        cgutils.raw_memmove(builder, *ends, arguments[3], size)

    return types.void(array, types.intp, types.intp, types.intp), emit


prefetch: Callable[[Array, int], None] = _prefetch
"""Start to load `array[position]` into the processor's cache."""
move: Callable[[Array, int, int, int], None] = _move
"""`move(array, target, source, count)` copies elements within an array. They may overlap."""
