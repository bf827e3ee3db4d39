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
from mmcamo.seg.losses import window_maxima

_DOUBT = 0.005  # no photo is taught as certain, so that a rejected guess stays faintly on the map
_WORST = 0.002  # the share of a photo's background that is pressed down
_SMALL = 0.05  # the share of a photo below which a guess is met with caution
_CUT_OFF = 0.2  # the share of a photo's edge from which a guess is met with full caution
_SUMMARY_SAY = 0.5  # beside the spots' verdict, which has 1


class Presence(nn.Module):
    """Judges each spot, and takes the mean verdict under the map's guess.

    A second verdict, on a summary of the guess and the photo, knows an animal none of whose spots is telling.
    It also learns that a wide scene mostly holds an object, so the smaller a guess is, the less say it has.

    Args:
        in_channels: The channels of the map that it judges.
        loss_weight: The weight of the cross-entropy on that mean. The summary's has half of it.
        alarm_weight: The same for the spots of background that look most like an object, such as dead leaves. Photos
            with an object have them too.
        calibration: Outside training, the logit is multiplied by the first number, and the second is added.
        caution: Outside training, a small guess loses this times the logarithm of how small it is. A photo has many
            more small spots than large ones, so one of them is likelier to look like an animal by chance.
        edge_caution: The most that a guess loses for running off the photo's edges. In an empty scene the map marks a
            stretch of rock or cloth, which goes on beyond the frame.
    """

    def __init__(
        self,
        in_channels: int,
        loss_weight: float = 0.2,
        alarm_weight: float = 0.07,
        calibration: Sequence[float] = (1, 0),
        caution: float = 0.0,
        edge_caution: float = 0.0,
    ) -> None:
        super().__init__()
        self.judge = nn.Sequential(nn.Conv2d(in_channels, 64, 1), nn.GELU(), nn.Conv2d(64, 1, 1))
        self.summary_judge = nn.Sequential(nn.Conv2d(2 * in_channels, 64, 1), nn.GELU(), nn.Conv2d(64, 1, 1))
        self.loss_weight, self.alarm_weight = loss_weight, alarm_weight
        self.calibration, self.caution, self.edge_caution = calibration, caution, edge_caution

    def forward(self, features: Tensor, guess: Tensor) -> Tensor:
        """A backbone's map (B, C, h, w) and the guess's logits (B, 1, H, W) -> logits (B, 1, 1, 1)"""
        covered = guess.sigmoid()
        size = (covered.mean((2, 3), keepdim=True) / _SMALL).clamp(1e-3, 1)
        cut_off = (_mean_along_edges(covered) / _CUT_OFF).clamp(max=1)
        _, by_spots, by_summary = self.verdicts(features, guess)
        logit = self.calibration[0] * (by_spots + _SUMMARY_SAY * size * by_summary) + self.calibration[1]
        return logit + self.caution * size.log() - self.edge_caution * cut_off

    def verdicts(self, features: Tensor, guess: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The logits of each spot (B, 1, h, w), of the spots under the guess, and of the summary (B, 1, 1, 1)."""
        features = features.relu()
        weights = resize(guess.detach().sigmoid(), features.shape[2:]) + 1e-4
        spots = at_least_float32(self.judge(features))
        summary = torch.cat([_weighted_mean(features, weights), features.mean((2, 3), keepdim=True)], dim=1)
        return spots, _weighted_mean(spots, weights), at_least_float32(self.summary_judge(summary))

    def loss(self, features: Tensor, guess: Tensor, is_present: Tensor, not_background: Tensor) -> Tensor:
        """`is_present` is (B), and `not_background` (B, 1, H, W) marks objects and unknown pixels."""
        spots, by_spots, by_summary = self.verdicts(features, guess)
        targets = is_present.to(spots.dtype).clamp(_DOUBT, 1 - _DOUBT)
        error = F.binary_cross_entropy_with_logits(by_spots.flatten(), targets)
        summary_error = F.binary_cross_entropy_with_logits(by_summary.flatten(), targets)

        taken = F.adaptive_max_pool2d(not_background.float(), spots.shape[2:]) > 0
        # Right beside an object, a high verdict is a bad outline and not a false alarm.
        near = window_maxima(taken[:, 0], 3, outside=False)
        alarms = (F.softplus(spots[:, 0]) * ~near).flatten(1)
        worst = alarms.topk(max(round(_WORST * alarms.shape[1]), 1)).values
        return self.loss_weight * (error + _SUMMARY_SAY * summary_error) + self.alarm_weight * worst.mean()


def _weighted_mean(maps: Tensor, weights: Tensor) -> Tensor:
    return (maps * weights).mean((2, 3), keepdim=True) / weights.mean((2, 3), keepdim=True)


def _mean_along_edges(maps: Tensor) -> Tensor:
    edges = torch.cat([maps[:, :, 0], maps[:, :, -1], maps[..., 0], maps[..., -1]], dim=2)
    return edges.mean(2)[:, :, None, None]


def both(first: Tensor, second: Tensor) -> Tensor:
    """The logit of the product of two logits' probabilities, in a form that cannot overflow."""
    return first - F.softplus(F.softplus(first) - second)
