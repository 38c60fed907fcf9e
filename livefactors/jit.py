"""The one way in which livefactors asks numba for machine code."""

import functools
import hashlib
import logging
import os
import re
import threading
import types
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock as _compiling
from numpy.typing import NDArray

Row = Any
"""One row of a structured array. In compiled code its fields are attributes."""
Array = Any

# Without numba's runtime nothing is allocated, and no reference is counted.
_NO_RUNTIME = {"_nrt": False, "no_cfunc_wrapper": True}
_IMPORT = re.compile(r"^from (livefactors[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)

# A child that was forked while another thread compiled would wait for this lock for ever.
os.register_at_fork(
    before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release
)


def compiled[Function: Callable[..., Any]](
    function: Function, layout: str = "", **options: bool
) -> Function:
    """Compile on first call, keep the code on disk, and run it without the GIL.

    numba's cache watches only the function's own file, and can give two row layouts one symbol.
    So the code is named after the layout, and after all the source that it may depend on.
    """
    key = f"{_source_digest(function.__code__.co_filename)} {layout} {numba.config.BOUNDSCHECK}"
    named = types.FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    named.__qualname__ += "_" + hashlib.sha256(key.encode()).hexdigest()[:16]
    jit = functools.partial(numba.njit, named, nogil=True, error_model="numpy", **options)
    try:
        return cast(Function, jit(cache=True))
    except RuntimeError:  # there is no folder to write to, so each process compiles for itself
        return cast(Function, jit())


@functools.cache
def entry_point(function: Callable[..., Any], layout: str = "") -> Callable[..., Any]:
    """A function that allocates nothing, compiled once for each layout of rows."""
    return compiled(function, layout, **_NO_RUNTIME)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that allocates nothing, and becomes part of its caller's machine code."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "error_model": "numpy"}
    return cast(Function, numba.njit(**options, **_NO_RUNTIME)(function))


def load_numba_meanwhile() -> None:
    """Its first call takes a third of a second, which another core can spend as files are read."""
    threading.Thread(target=entry_point(_nothing), name="numba").start()


def _nothing() -> None:
    pass


def read_only(buffer: Any, kind: type[np.generic] = np.uint8) -> NDArray[Any]:
    """A buffer as an array. Buffers may be writable or not, and numba would compile for each."""
    view = memoryview(buffer).toreadonly()
    return np.frombuffer(view, kind, view.nbytes // kind().itemsize)


def logging_if_compiling(level: int, message: str) -> AbstractContextManager[object]:
    """Log the message, once, if the block has to compile and cannot load its code from disk."""
    unsaid = [message]

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            while unsaid:
                logging.getLogger("livefactors").log(level, "%s", unsaid.pop())

        def on_end(self, _: object) -> None:
            pass

    return cast(AbstractContextManager[object], event.install_listener("numba:compile", Listener()))


@functools.cache
def _source_digest(file: str) -> str:
    """Of a file, and of every module of livefactors that it imports, directly or not."""
    root, paths, digest = Path(__file__).parents[1], [Path(file)], hashlib.sha256()
    for path in paths:
        digest.update((text := path.read_text("utf-8")).encode())
        for package, names in _IMPORT.findall(text):
            for module in (package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))):
                found = root / (module.replace(".", "/") + ".py")
                if found.is_file() and found not in paths:
                    paths.append(found)
    return digest.hexdigest()
