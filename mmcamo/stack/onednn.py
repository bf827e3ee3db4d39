"""Keep training off the oneDNN that hangs.

With PyTorch 2.1 on an AMD CPU, the backward pass of DCNet and of stock Mask2Former never returns. We have not tried
2.2 and 2.3, so they are treated alike. This can go with support for those versions.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch


@contextmanager
def without_hanging_onednn() -> Iterator[None]:
    cpu_info = Path("/proc/cpuinfo")
    hangs = torch.__version__ < "2.4" and cpu_info.exists() and "AuthenticAMD" in cpu_info.read_text()
    before = torch._C._get_mkldnn_enabled()
    torch._C._set_mkldnn_enabled(before and not hangs)
    try:
        yield
    finally:
        torch._C._set_mkldnn_enabled(before)
