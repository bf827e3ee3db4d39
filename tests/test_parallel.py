import sys
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest

from mmcamo.support.parallel import in_threads


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
def test_no_thread_outlives_its_work():
    """One that is still ending holds OpenCV's lock, which a forked worker would then wait for."""

    def work(_):
        cv2.calcHist([np.zeros((8, 8), np.uint8)], [0], None, [256], [0, 256])
        return threading.get_native_id()

    for _ in range(300):
        assert not [
            each for each in set(in_threads(work, range(4), jobs=4)) if Path(f"/proc/self/task/{each}").exists()
        ]
