"""How compiled functions are declared. They allocate nothing, and trust their indices."""

from functools import partial
from typing import Any

from numba import njit

# Reference counts are off: threads would contend for them.
_compiled: Any = partial(njit, nogil=True, _nrt=False, error_model="numpy", no_cfunc_wrapper=True)
entry = _compiled(cache=True)
inner = _compiled(no_cpython_wrapper=True)
inlined = _compiled(no_cpython_wrapper=True, forceinline=True)
vectorised = _compiled(no_cpython_wrapper=True, fastmath={"reassoc", "contract"})
