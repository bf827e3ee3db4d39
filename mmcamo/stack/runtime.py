"""Settings for the whole process, which the commands apply and the library leaves alone."""

import ctypes
import os
import platform
import warnings


def reuse_freed_memory() -> None:
    """glibc returns each large tensor to the system and then faults it in again, which can cost as much as the maths.

    This can go when PyTorch caches CPU allocations.
    """
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # PyTorch then asks Linux for huge pages
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, most_arenas = -1, -3, -8
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 64 << 20)
        libc.mallopt(trim_threshold, -1)  # never: the next step needs it all again
        libc.mallopt(most_arenas, 1)  # or each thread would keep a heap of its own


def share_cores_fairly() -> None:
    """Between kernels, OpenMP's threads spin for milliseconds. On a busy machine that starves the one they wait for.

    This much spinning still bridges the gap between two kernels, so an idle machine loses nothing. The number of
    threads stays, and so do the results. It must come before PyTorch is imported.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
        os.environ.setdefault("KMP_BLOCKTIME", "1")  # the same for Intel's and LLVM's runtimes, in milliseconds


def release_freed_memory() -> None:
    """Give it back all the same, before work whose arrays are too large to reuse it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def hide_dependency_warnings() -> None:
    """OpenMMLab calls much that its own dependencies now warn about. This can go when it catches up."""
    for category in (DeprecationWarning, FutureWarning):
        warnings.filterwarnings("ignore", category=category)
    warnings.filterwarnings("ignore", module=r"(mmengine|mmcv|mmseg|mmdet|pkg_resources)(\.|$)")
    warnings.filterwarnings("ignore", "pkg_resources is deprecated|torch.meshgrid")
