"""A network of MegaDetector v5's shape, YOLOv5x6, with random weights and its norms folded in, as that project runs it.

It is written out here because the packages that hold it are under the AGPL, and report their use.
"""

from itertools import pairwise
from pathlib import Path

import cv2
import torch
import torch.nn.functional as F
from torch import Tensor, nn

WIDTHS = (160, 320, 640, 960, 1280)  # at strides 4 to 64
DEPTHS = (4, 8, 12, 4, 4)
SIZE = 1280


def conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")  # or the maps fade to denormal numbers, which are slow
    return nn.Sequential(layer, nn.SiLU(inplace=True))


class CrossStage(nn.Module):
    """YOLOv5's C3."""

    def __init__(self, inputs: int, outputs: int, depth: int = 4, residual: bool = False) -> None:
        super().__init__()
        half, self.residual = outputs // 2, residual
        self.main, self.side, self.out = conv(inputs, half), conv(inputs, half), conv(outputs, outputs)
        self.blocks = nn.ModuleList(nn.Sequential(conv(half, half), conv(half, half, 3)) for _ in range(depth))

    def forward(self, maps: Tensor) -> Tensor:
        main = self.main(maps)
        for block in self.blocks:
            main = main + block(main) if self.residual else block(main)
        return self.out(torch.cat([main, self.side(maps)], 1))


class YoloV5x6(nn.Module):
    def __init__(self, classes: int = 3) -> None:
        super().__init__()
        self.stem = conv(3, 80, 6, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(conv(inputs, width, 3, 2), CrossStage(width, width, depth, residual=True))
            for inputs, width, depth in zip((80, *WIDTHS[:-1]), WIDTHS, DEPTHS, strict=True)
        )
        self.before_pooling, self.after_pooling = conv(1280, 640), conv(4 * 640, 1280)
        pairs = list(pairwise(WIDTHS[1:]))  # each level's width, and the coarser one's
        self.narrow = nn.ModuleList(conv(coarser, width) for width, coarser in pairs)
        self.top_down = nn.ModuleList(CrossStage(2 * width, width) for width, _ in pairs)
        self.shrink = nn.ModuleList(conv(width, width, 3, 2) for width, _ in pairs)
        self.bottom_up = nn.ModuleList(CrossStage(2 * width, coarser) for width, coarser in pairs)
        self.heads = nn.ModuleList(nn.Conv2d(width, 3 * (5 + classes), 1) for width in WIDTHS[1:])

    def forward(self, images: Tensor) -> list[Tensor]:
        levels = [self.stem(images)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        pooled = [self.before_pooling(levels[-1])]
        for _ in range(3):
            pooled.append(F.max_pool2d(pooled[-1], 5, 1, 2))
        maps, narrowed = self.after_pooling(torch.cat(pooled, 1)), {}
        for level in (2, 1, 0):
            narrowed[level] = self.narrow[level](maps)
            enlarged = F.interpolate(narrowed[level], scale_factor=2)
            maps = self.top_down[level](torch.cat([enlarged, levels[level + 2]], 1))
        outputs = [maps]
        for level in range(3):
            outputs.append(self.bottom_up[level](torch.cat([self.shrink[level](outputs[-1]), narrowed[level]], 1)))
        return [head(each).sigmoid() for head, each in zip(self.heads, outputs, strict=True)]


@torch.no_grad()
def detect(network: nn.Module, path: Path) -> list[Tensor]:
    """Decode, fit into 1280 pixels, pad to a multiple of 64, and run. Nothing is drawn or written."""
    photo = cv2.imread(str(path))
    scale = SIZE / max(photo.shape[:2])
    image = torch.from_numpy(cv2.resize(photo, None, fx=scale, fy=scale)).permute(2, 0, 1)[None].contiguous() / 255
    image = F.pad(image, (0, -image.shape[3] % 64, 0, -image.shape[2] % 64))
    return network(image.to(next(network.parameters()).device))
