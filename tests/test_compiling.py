import os
import subprocess
import sys

from feddag.compiling import MESSAGE

PROGRAM = """
import numba, numpy
from feddag.compiling import announce_compilation
from feddag.models.gaps import fill_gaps

announce_compilation()
numba.njit(lambda: 0)()  # the caller's own kernels are none of our business
fill_gaps(numpy.array([[numpy.nan, 1.0], [0.0, 1.0]]), numpy.eye(2))
"""


def test_only_a_process_that_compiles_says_so(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run(
            [sys.executable, "-c", PROGRAM], env=environment, capture_output=True, check=True
        ).stderr.decode()
        for _ in range(2)
    )
    assert (first.count(MESSAGE), second.count(MESSAGE)) == (1, 0)
