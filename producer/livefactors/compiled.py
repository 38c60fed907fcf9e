"""The one way in which this package asks numba for machine code."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first call, keep the result on disk, and run without the GIL."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def read_only(buffer: Any, kind: type[np.generic] = np.uint8) -> NDArray[Any]:
    """A buffer as an array. Buffers may be writable or not, and numba would compile for each."""
    view = memoryview(buffer).toreadonly()
    return np.frombuffer(view, kind, view.nbytes // kind().itemsize)
