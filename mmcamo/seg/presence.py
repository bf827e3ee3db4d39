"""Whether a photo holds an object at all, asked apart from where it is. After the Anabranch network (Le et al., 2019).

A map that must also learn "nothing here" gives up on hard animals. With this branch beside it, the map learns from
photos with an object alone, and always draws its best guess.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmcamo.nn.layers import resize
from mmcamo.nn.precision import at_least_float32
from mmcamo.seg.losses import worst_alarms

_DOUBT = 0.005  # no photo is taught as certain, so that a rejected guess stays faintly on the map
_WORST = 0.002  # the share of a photo's background that is pressed down


class Presence(nn.Module):
    """Judges each spot, and gives the mean verdict under the map's guess.

    It is shown no summary of the photo, from which it would learn that a wide scene always holds an object.

    Args:
        in_channels: The channels of the backbone's maps, finest first.
        loss_weight: The weight of the cross-entropy on that mean.
        alarm_weight: The same for the spots of background that look most like an object, such as dead leaves. Photos
            with an object have them too.
        calibration: Outside training, the logit is multiplied by the first number, and the second is added.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        loss_weight: float = 0.2,
        alarm_weight: float = 0.07,
        calibration: Sequence[float] = (1, 0),
    ) -> None:
        super().__init__()
        self.judge = nn.Sequential(nn.Conv2d(sum(in_channels[-2:]), 64, 1), nn.GELU(), nn.Conv2d(64, 1, 1))
        self.loss_weight, self.alarm_weight, self.calibration = loss_weight, alarm_weight, calibration

    def forward(self, levels: Sequence[Tensor], guess: Tensor) -> Tensor:
        """The backbone's maps and the guess's logits (B, 1, H, W) -> logits (B, 1, 1, 1)"""
        return self.calibration[0] * _mean_under(guess, self.verdicts(levels)) + self.calibration[1]

    def verdicts(self, levels: Sequence[Tensor]) -> Tensor:
        """(B, 1, h, w), from the last two maps, which know most about what a thing is."""
        last = [resize(level, levels[-2].shape[2:]) for level in levels[-2:]]
        return at_least_float32(self.judge(torch.cat(last, dim=1).relu()))

    def loss(self, levels: Sequence[Tensor], guess: Tensor, is_present: Tensor, not_background: Tensor) -> Tensor:
        """`is_present` is (B), and `not_background` (B, 1, H, W) marks objects and unknown pixels."""
        verdicts = self.verdicts(levels)
        targets = is_present.to(verdicts.dtype).clamp(_DOUBT, 1 - _DOUBT)
        error = F.binary_cross_entropy_with_logits(_mean_under(guess, verdicts).flatten(), targets)

        taken = F.adaptive_max_pool2d(not_background.float(), verdicts.shape[2:]) > 0
        worst = worst_alarms(verdicts[:, 0], taken[:, 0], reach=1, share=_WORST)
        return self.loss_weight * error + self.alarm_weight * worst.mean()


def _mean_under(guess: Tensor, verdicts: Tensor) -> Tensor:
    weights = resize(guess.detach().sigmoid(), verdicts.shape[2:]) + 1e-4
    return (verdicts * weights).mean((2, 3), keepdim=True) / weights.mean((2, 3), keepdim=True)


def both(first: Tensor, second: Tensor) -> Tensor:
    """The logit of the product of two logits' probabilities, in a form that cannot overflow."""
    return first - F.softplus(F.softplus(first) - second)
