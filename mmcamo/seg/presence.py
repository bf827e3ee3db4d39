"""Whether a photo holds an object at all, asked apart from where it is. After the Anabranch network (Le et al., 2019).

A map that must also learn "nothing here" gives up on hard animals. With this branch beside it, the map learns from
photos with an object alone, and always draws its best guess.
"""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from mmcamo.nn.layers import resize
from mmcamo.nn.precision import at_least_float32
from mmcamo.seg.losses import window_maxima

_DOUBT = 0.005  # no photo is taught as certain, so that a rejected guess stays faintly on the map
_WORST = 0.002  # the share of a photo's background that is pressed down
_SMALL = 0.05  # the share of a photo below which a guess is met with caution


class Presence(nn.Module):
    """Judges each spot, and gives the mean verdict under the map's guess.

    It is shown no summary of the photo, from which it would learn that a wide scene always holds an object.

    Args:
        in_channels: The channels of the map that it judges.
        loss_weight: The weight of the cross-entropy on that mean.
        alarm_weight: The same for the spots of background that look most like an object, such as dead leaves. Photos
            with an object have them too.
        calibration: Outside training, the logit is multiplied by the first number, and the second is added.
        caution: Outside training, a small guess loses this times the logarithm of how small it is. A photo has many
            more small spots than large ones, so one of them is likelier to look like an animal by chance.
    """

    def __init__(
        self,
        in_channels: int,
        loss_weight: float = 0.2,
        alarm_weight: float = 0.07,
        calibration: Sequence[float] = (1, 0),
        caution: float = 0.0,
    ) -> None:
        super().__init__()
        self.judge = nn.Sequential(nn.Conv2d(in_channels, 64, 1), nn.GELU(), nn.Conv2d(64, 1, 1))
        self.loss_weight, self.alarm_weight = loss_weight, alarm_weight
        self.calibration, self.caution = calibration, caution

    def forward(self, features: Tensor, guess: Tensor) -> Tensor:
        """A backbone's map (B, C, h, w) and the guess's logits (B, 1, H, W) -> logits (B, 1, 1, 1)"""
        logit = self.calibration[0] * _mean_under(guess, self.verdicts(features)) + self.calibration[1]
        share = guess.sigmoid().mean((2, 3), keepdim=True)
        return logit + self.caution * (share / _SMALL).clamp(1e-3, 1).log()

    def verdicts(self, features: Tensor) -> Tensor:
        """Each spot's logit: (B, 1, h, w)"""
        return at_least_float32(self.judge(features.relu()))

    def loss(self, features: Tensor, guess: Tensor, is_present: Tensor, not_background: Tensor) -> Tensor:
        """`is_present` is (B), and `not_background` (B, 1, H, W) marks objects and unknown pixels."""
        verdicts = self.verdicts(features)
        targets = is_present.to(verdicts.dtype).clamp(_DOUBT, 1 - _DOUBT)
        error = F.binary_cross_entropy_with_logits(_mean_under(guess, verdicts).flatten(), targets)

        taken = F.adaptive_max_pool2d(not_background.float(), verdicts.shape[2:]) > 0
        # Right beside an object, a high verdict is a bad outline and not a false alarm.
        near = window_maxima(taken[:, 0], 3, outside=False)
        alarms = (F.softplus(verdicts[:, 0]) * ~near).flatten(1)
        worst = alarms.topk(max(round(_WORST * alarms.shape[1]), 1)).values
        return self.loss_weight * error + self.alarm_weight * worst.mean()


def _mean_under(guess: Tensor, verdicts: Tensor) -> Tensor:
    weights = resize(guess.detach().sigmoid(), verdicts.shape[2:]) + 1e-4
    return (verdicts * weights).mean((2, 3), keepdim=True) / weights.mean((2, 3), keepdim=True)


def both(first: Tensor, second: Tensor) -> Tensor:
    """The logit of the product of two logits' probabilities, in a form that cannot overflow."""
    return first - F.softplus(F.softplus(first) - second)
