"""Keep OpenMP from running PyTorch's kernels on fewer threads than they plan for.

An OpenCV built on OpenMP, as conda-forge's is, lets the shared runtime drop threads whenever the machine is busy.
Sums then change their order from run to run, and oneDNN waits for the missing threads for ever. This can go when
OpenCV stops calling `omp_set_dynamic` at import.
"""

import ctypes

import cv2  # noqa: F401  # first, or a later import would undo the setting
import torch


def keep_all_threads() -> None:
    # Looked up through PyTorch's own library, to reach the runtime that it is linked to, if any.
    if set_dynamic := getattr(ctypes.CDLL(torch._C.__file__), "omp_set_dynamic", None):
        set_dynamic(0)
