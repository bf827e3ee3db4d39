"""A frozen network's features, kept on disk under a name that says exactly what they were computed from."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from mmcamo.support.files import cache_folder

SUFFIX = ".features.npy"


def default_folder() -> Path:
    return Path(os.environ.get("MMCAMO_FEATURE_CACHE") or cache_folder("features"))


def _entries(folder: Path) -> dict[Path, os.stat_result]:
    found = {}
    for path in folder.glob(f"*{SUFFIX}*"):  # also what a killed run left half written
        with suppress(FileNotFoundError):  # another run has just removed it
            found[path] = path.stat()
    return found


def folder_size(folder: Path) -> int:
    return sum(status.st_size for status in _entries(folder).values())


def weights_digest(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, weight in network.state_dict().items():
        digest.update(name.encode())
        digest.update(weight.float().cpu().contiguous().numpy().data)
    return digest.hexdigest()


class FeatureCache:
    """One file for each input. A stale entry cannot be found, because its name is a hash of the input itself.

    Args:
        folder: Where the entries lie. Several runs may share it.
        network_id: Stands for the weights and the settings of the network.
        limit: The most bytes of entries in the folder. The least recently used entries of other runs make room.
        most_new: The most entries that this run adds, so that inputs which never repeat cannot flood the folder.
    """

    def __init__(self, folder: Path, network_id: str, limit: int, most_new: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.network_id, self.limit, self.most_new = folder, network_id, limit, most_new
        self.hits = self.misses = self.added = 0
        found = _entries(folder)
        self.size = sum(status.st_size for status in found.values())
        # Oldest first. An entry leaves this list when this run uses it.
        self.spare = {path: found[path].st_size for path in sorted(found, key=lambda path: found[path].st_mtime)}
        self._make_room(0)

    def path_for(self, image: Tensor, dtype: torch.dtype) -> Path:
        """Where the features of this image belong, when the network computes in `dtype`."""
        digest = hashlib.sha256(f"{self.network_id} {dtype} {tuple(image.shape)}".encode())
        digest.update(image.float().cpu().contiguous().numpy().data)
        return self.folder / (digest.hexdigest()[:40] + SUFFIX)

    def load(self, path: Path) -> Tensor | None:
        try:
            features = torch.from_numpy(np.load(path))
            os.utime(path)
        except (FileNotFoundError, ValueError, EOFError):  # absent, or cut short by a power failure
            self.misses += 1
            return None
        self.spare.pop(path, None)
        self.hits += 1
        return features

    def save(self, path: Path, features: Tensor) -> None:
        """Keep the features if there is room for them."""
        array = features.cpu().numpy()
        size = array.nbytes + 128  # NumPy's header
        if self.added >= self.most_new or not self._make_room(size):
            return
        scratch = path.with_name(f"{path.name}.{os.getpid()}")
        try:
            with scratch.open("wb") as file:
                np.save(file, array)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
        self.size += size - self.spare.pop(path, 0)
        self.added += 1

    def _make_room(self, size: int) -> bool:
        while self.size + size > self.limit and self.spare:
            oldest = next(iter(self.spare))
            oldest.unlink(missing_ok=True)
            self.size -= self.spare.pop(oldest)
        return self.size + size <= self.limit
