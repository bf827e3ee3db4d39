"""What ForegroundDCNetHead predicts at every pixel: whether an animal is there, and where that animal's middle is."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmcamo.nn.layers import BatchNorm2d, pixel_centres, resize
from mmcamo.nn.precision import at_least_float32

_VOTE_UNIT = 0.1  # of the photo's side
_ALARM_WEIGHT = 0.15


class ForegroundDecoder(nn.Module):
    """A plain FPN. Maps of one width, finest first -> logits (B, 1, H, W) at the finest one's size."""

    def __init__(self, channels: int, levels: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(_conv_norm_relu(channels) for _ in range(levels))
        self.out = nn.Conv2d(channels, 1, 1)
        # Large first weights let the map grow confident in a short run; see DPSHead.
        self.out.weight.data.fill_(4 / channels**0.5)[:, ::2].neg_()
        nn.init.constant_(self.out.bias, -2)  # type: ignore[arg-type]

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        return at_least_float32(self.out(_top_down(self.convs, levels)))


class CentreVotes(nn.Module):
    """(B, C, h, w) -> (B, 3, h, w): the centres' logits, and each pixel's way to its animal's middle in x and y.

    The middle of an animal that fills the photo is far away, so the map is halved twice and enlarged again.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(_conv_norm_relu(channels, stride=2) for _ in range(2))
        self.up = nn.ModuleList(_conv_norm_relu(channels) for _ in range(3))
        self.out = nn.Conv2d(channels, 3, 1)
        nn.init.zeros_(self.out.weight)
        self.out.bias = nn.Parameter(torch.tensor([-3.0, 0, 0]))  # few pixels are centres

    def forward(self, maps: Tensor) -> Tensor:
        levels = [maps]
        for conv in self.down:
            levels.append(conv(levels[-1]))
        return self.out(_top_down(self.up, levels))


def _conv_norm_relu(channels: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(channels, channels, 3, stride, 1, bias=False), BatchNorm2d(channels), nn.ReLU())


def _top_down(convs: nn.ModuleList, levels: Sequence[Tensor]) -> Tensor:
    decoded = convs[0](levels[-1])
    for conv, level in zip(convs[1:], reversed(levels[:-1]), strict=True):
        decoded = conv(level + resize(decoded, level.shape[2:]))
    return decoded


def votes_in(centres: Tensor, shape: tuple[int, ...]) -> Tensor:
    """CentreVotes' maps -> (B, H, W, 2): where each pixel of a map of this shape puts its animal's middle, 0 to 1."""
    return pixel_centres(shape, centres.device) + _VOTE_UNIT * resize(centres[:, 1:], shape).permute(0, 2, 3, 1)


def vote_errors(votes: Tensor, masks: Tensor) -> Tensor:
    """(h, w, 2) and (instances, H, W) -> how far each instance's votes lie from its middle, as a share of its size."""
    height, width = votes.shape[:2]
    cover = F.adaptive_avg_pool2d(masks, (height, width))
    areas = cover.sum((1, 2), keepdim=True).clamp(min=1e-6)
    middles = ((cover / areas)[..., None] * pixel_centres((height, width), votes.device)).sum((1, 2), keepdim=True)
    sizes = ((areas + 4) / (height * width)).sqrt()  # a pixel's error on a tiny animal must not outweigh all else
    return ((votes - middles).abs().sum(-1) * cover / areas / sizes).sum((1, 2))


def foreground_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy and soft IoU, and on an empty photo that of the worst false alarm. Both maps are (B, 1, H, W)."""
    overlap, total = (logits.sigmoid() * truth).sum((1, 2, 3)), (logits.sigmoid() + truth).sum((1, 2, 3))
    iou = (overlap + 1) / (total - overlap + 1)
    worst = F.softplus(logits.flatten(1).topk(max(logits[0].numel() // 500, 1)).values).mean(1)
    alarms = worst * (truth.sum((1, 2, 3)) == 0)
    return F.binary_cross_entropy_with_logits(logits, truth) + (1 - iou + _ALARM_WEIGHT * alarms).mean()
