import itertools

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mmcamo.seg import BoundaryBCELoss, SMeasureLoss, WeightedBCELoss, WeightedIoULoss
from mmcamo.seg.losses import edges

LOSSES = [WeightedBCELoss(), WeightedIoULoss(), BoundaryBCELoss(), SMeasureLoss()]


def example(seed, height=40, width=50):
    torch.manual_seed(seed)
    return torch.randn(2, 1, height, width), (F.interpolate(torch.randn(2, 1, 4, 4), (height, width)) > 0).long()[:, 0]


@given(st.integers(0, 99), st.integers(1, 50), st.integers(1, 50), st.sampled_from([3, 5]))
def test_formulas(seed, height, width, window):
    logits, labels = example(seed, height, width)
    mask, p = labels[:, None].float(), logits.sigmoid()
    w = 1 + 5 * (F.conv2d(mask, torch.ones(1, 1, 31, 31), padding=15) / 31**2 - mask).abs()
    edge = F.max_pool2d(mask, window, 1, window // 2) + F.max_pool2d(-mask, window, 1, window // 2)

    def total(values):
        return (w * values).sum((2, 3))

    expected = [
        (total(-mask * p.log() - (1 - mask) * (1 - p).log()) / total(1)).mean(),
        (1 - (total(p * mask) + 1) / (total(p + mask - p * mask) + 1)).mean(),
        F.binary_cross_entropy(p, edge),
    ]
    torch.testing.assert_close([loss(logits, labels) for loss in (*LOSSES[:2], BoundaryBCELoss(window))], expected)


def test_a_mistake_on_the_outline_costs_more():
    labels = torch.zeros(1, 80, 80, dtype=torch.long)
    labels[:, :, :40] = 1
    on_outline, far = (labels[None] * 40.0 - 20 for _ in range(2))
    on_outline[..., 40, 40] = far[..., 40, 70] = 20
    assert WeightedBCELoss()(on_outline, labels) / WeightedBCELoss()(far, labels) == pytest.approx(
        1 + 5 * 15 / 31, rel=1e-3
    )


@pytest.mark.parametrize("loss", LOSSES)
def test_padding_counts_in_no_loss(loss):
    logits, labels = example(0)
    padded = F.pad(logits, (0, 9, 0, 9), value=7).requires_grad_()
    value = loss(padded, F.pad(labels, (0, 9, 0, 9), value=255))
    torch.testing.assert_close(value, loss(logits, labels))
    value.backward()
    assert not padded.grad[..., 40:, :].any()
    assert loss(logits, torch.full_like(labels, 255)) == 0


@pytest.mark.parametrize("loss", LOSSES)
def test_two_channels(loss):
    logits, labels = example(0)
    torch.testing.assert_close(loss(torch.cat([torch.ones_like(logits), logits + 1], 1), labels), loss(logits, labels))


@given(st.integers(0, 99), st.sampled_from([3, 5]))
def test_edges_lie_between_any_two_classes(seed, window):
    torch.manual_seed(seed)
    labels = torch.tensor([0, 1, 2, 200, 255])[torch.randint(5, (3, 3))].repeat_interleave(3, 0).repeat_interleave(4, 1)
    reach, expected = window // 2, torch.zeros(9, 12, dtype=torch.bool)
    for y, x in itertools.product(range(9), range(12)):
        seen = labels[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
        expected[y, x] = len(seen[seen != 255].unique()) > 1
    assert torch.equal(edges(labels[None], labels[None] == 255, window)[0], expected)


@given(st.integers(0, 99), st.sampled_from([None, 0, 1]))
def test_the_structure_loss_is_made_of_the_s_measures_own_terms(seed, everywhere):
    logits, labels = example(seed)
    labels = labels if everywhere is None else torch.full_like(labels, everywhere)
    peer, scores = pytest.importorskip("py_sod_metrics").Smeasure(), []
    for probabilities, truth in zip(logits[:, 0].sigmoid().numpy(), labels.bool().numpy(), strict=True):
        if truth.all() or not truth.any():
            scores.append(peer.cal_sm(probabilities, truth))
        else:
            scores.append((peer.object(probabilities, truth) + peer.ssim(probabilities, truth)) / 2)
    assert float(SMeasureLoss()(logits, labels)) == pytest.approx(1 - sum(scores) / 2, abs=1e-3)
