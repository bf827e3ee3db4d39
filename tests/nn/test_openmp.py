import sys

import pytest
import torch
from helpers import run

from mmcamo.stack.openmp import use_one_core_in_this_thread
from mmcamo.support.parallel import in_threads

pytestmark = [pytest.mark.stack, pytest.mark.skipif(sys.platform != "linux", reason="needs the Linux loader")]

SCRIPT = """
import ctypes
import {first}, {second}, torch
print(ctypes.CDLL(torch._C.__file__).omp_get_dynamic())
"""


@pytest.mark.parametrize(("first", "second"), [("cv2", "mmcamo.nn"), ("mmcamo.nn", "cv2")])
def test_kernels_keep_their_threads_on_a_busy_machine(first, second, tmp_path):
    # The variable does to every build what conda-forge's OpenCV does to its own.
    done = run(sys.executable, "-c", SCRIPT.format(first=first, second=second), cwd=tmp_path, OMP_DYNAMIC="true")
    assert done.stdout.split() == ["0"]


def test_helper_threads_leave_the_others_their_cores():
    def threads(start):
        return next(in_threads(lambda _: torch.get_num_threads(), [None], start=start))

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert (threads(use_one_core_in_this_thread), threads(None), torch.get_num_threads()) == (1, 2, 2)
    finally:
        torch.set_num_threads(before)
