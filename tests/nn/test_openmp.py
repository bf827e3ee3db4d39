import sys

import pytest
from helpers import run

SCRIPT = """
import ctypes
import {first}, {second}, torch
print(ctypes.CDLL(torch._C.__file__).omp_get_dynamic())
"""


@pytest.mark.stack
@pytest.mark.skipif(sys.platform != "linux", reason="finds OpenMP through the Linux loader")
@pytest.mark.parametrize(("first", "second"), [("cv2", "mmcamo.nn"), ("mmcamo.nn", "cv2")])
def test_kernels_keep_their_threads_on_a_busy_machine(first, second, tmp_path):
    # The variable does to every build what conda-forge's OpenCV does to its own.
    done = run(sys.executable, "-c", SCRIPT.format(first=first, second=second), cwd=tmp_path, OMP_DYNAMIC="true")
    assert done.stdout.split() == ["0"]
