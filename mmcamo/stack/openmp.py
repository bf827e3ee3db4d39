"""Settings of the OpenMP runtime under PyTorch, for which PyTorch has no functions. Each can go when it has."""

import ctypes
import sys

import cv2  # noqa: F401  # first, or a later import would undo `keep_all_threads`


def keep_all_threads() -> None:
    """An OpenCV built on OpenMP, as conda-forge's is, lets the runtime drop threads whenever the machine is busy.

    PyTorch's sums then change their order from run to run, and oneDNN waits for the missing threads for ever.
    """
    _call("omp_set_dynamic", 0)


def use_one_core_in_this_thread() -> None:
    """Or each helper thread starts a team of its own, and with so many the model's team sleeps between kernels."""
    if "torch" in sys.modules:  # a compiled model runs without it
        import torch

        torch.get_num_threads()  # PyTorch sets a thread up at its first use, which would undo the next line
        _call("omp_set_num_threads", 1)


def _call(function: str, argument: int) -> None:
    import torch

    # Looked up through PyTorch's own library, to reach the runtime that it is linked to, if any.
    if setter := getattr(ctypes.CDLL(torch._C.__file__), function, None):
        setter(argument)
