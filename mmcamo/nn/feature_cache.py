"""A frozen network's features, kept on disk under a name that says exactly what they were computed from."""

import hashlib
from pathlib import Path

import torch
from torch import Tensor, nn

from mmcamo.support.cache import DiskCache


def weights_digest(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, weight in network.state_dict().items():
        digest.update(name.encode())
        digest.update(weight.float().cpu().contiguous().numpy().data)
    return digest.hexdigest()


class FeatureCache:
    """One entry for each input.

    Args:
        folder: Where the entries lie. Several runs may share it.
        network_id: Stands for the weights and the settings of the network.
        limit: The most bytes in the folder.
        most_new: The most entries that this run adds, so that inputs which never repeat cannot flood the folder.
    """

    def __init__(self, folder: Path, network_id: str, limit: int, most_new: int) -> None:
        self.disk = DiskCache(folder, limit)
        self.network_id, self.most_new = network_id, most_new
        self.hits = self.misses = self.added = 0

    def path_for(self, image: Tensor, dtype: torch.dtype) -> Path:
        """Where the features of this image belong, when the network computes in `dtype`."""
        digest = hashlib.sha256(f"{self.network_id} {dtype} {tuple(image.shape)}".encode())
        digest.update(image.float().cpu().contiguous().numpy().data)
        return self.disk.folder / f"{digest.hexdigest()[:40]}.features"

    def load(self, path: Path) -> Tensor | None:
        entry = self.disk.load(path.name)
        if entry is None:
            self.misses += 1
            return None
        self.hits += 1
        content, (dtype, shape) = entry
        return torch.from_numpy(content.view(dtype).reshape(shape))

    def save(self, path: Path, features: Tensor) -> None:
        """Keep the features if there is room for them."""
        if self.added < self.most_new:
            array = features.cpu().contiguous().numpy()
            self.added += self.disk.save(path.name, array.data, [array.dtype.str, array.shape])
