import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample

from mmcamo.seg import DPSHead
from mmcamo.seg.presence import Presence, both


def head_and_levels(**options):
    torch.manual_seed(0)
    sides = (8, 4, 4) if "presence" in options else (8, 4)
    return DPSHead([8] * len(sides), 32, patches=2, **options), [torch.randn(2, 8, side, side) for side in sides]


def fix_verdicts(presence, of_spots, of_summary):
    for judge, logit in ((presence.judge, of_spots), (presence.summary_judge, of_summary)):
        judge[-1].weight.data.zero_()
        judge[-1].bias.data.fill_(logit)


def verdict_on(presence, window):
    guess = torch.full((100, 100), -30.0)
    guess[window] = 30
    return presence(torch.randn(1, 3, 10, 10), guess[None, None]).item()


def samples(labels):
    return [SegDataSample(gt_sem_seg=PixelData(data=each)) for each in labels]


@given(st.floats(-12, 12), st.floats(-12, 12))
def test_both_is_the_product_of_the_probabilities(first, second):
    first, second = torch.tensor([first, second], dtype=torch.float64)
    torch.testing.assert_close(both(first, second), (first.sigmoid() * second.sigmoid()).logit())


def test_both_holds_where_the_probabilities_round_to_0_or_1():
    assert both(torch.tensor([500.0, -500, -500]), torch.tensor([300.0, 500, -500])).tolist() == [300, -500, -1000]


def test_a_doubted_photo_keeps_its_map_but_fainter():
    (plain, _), (head, levels) = head_and_levels(), head_and_levels(presence={})
    head.load_state_dict(plain.state_dict(), strict=False)
    fix_verdicts(head.presence, torch.tensor(0.1).logit(), 0)
    torch.testing.assert_close(head.eval()(levels).sigmoid(), 0.1 * plain.eval()(levels[:-1]).sigmoid())


@pytest.mark.parametrize("corner", [0, 255])
def test_an_empty_photo_teaches_the_branch_and_not_the_map(corner):
    head, levels = head_and_levels(presence={})
    labels = torch.zeros(2, 1, 16, 16).long()
    labels[..., :4, :4] = corner
    sum(head.loss(levels, samples(labels), None).values()).backward()
    assert not head.conv_seg.weight.grad.any()
    assert head.presence.judge[-1].bias.grad > 0  # towards "nothing here"


def test_the_branch_and_the_map_learn_from_maps_of_their_own():
    head, levels = head_and_levels(presence={})
    labels = torch.zeros(2, 1, 16, 16).long()
    labels[:, :, :8] = 1
    losses = head.loss([level.requires_grad_() for level in levels], samples(labels), None)
    for loss, expected in ((losses.pop("loss_presence"), [0, 0, 1]), (sum(losses.values()), [1, 1, 0])):
        assert [each is not None for each in torch.autograd.grad(loss, levels, allow_unused=True)] == expected


def test_the_branch_learns_which_photo_holds_an_object():
    head, levels = head_and_levels(presence={})
    labels = torch.zeros(2, 1, 16, 16).long()
    labels[0, :, :8] = 1
    optimiser = torch.optim.Adam(head.parameters(), 1e-2)
    for _ in range(80):
        optimiser.zero_grad()
        sum(head.loss(levels, samples(labels), None).values()).backward()
        optimiser.step()
    with_object, empty = head.eval()(levels).sigmoid().amax((1, 2, 3))
    assert with_object > 0.9
    assert empty < 0.1


def test_several_classes_are_refused():
    with pytest.raises(ValueError, match="one output channel"):
        head_and_levels(presence={}, num_classes=3)


@pytest.mark.parametrize(("rows", "odds"), [(100, 1), (5, 1), (1, 1 / 25)])
def test_caution_lowers_the_odds_of_a_small_guess_alone(rows, odds):
    presence = Presence(3, caution=2)
    fix_verdicts(presence, 0, 0)
    assert np.exp(verdict_on(presence, np.s_[:rows])) == pytest.approx(odds, rel=1e-3)


@pytest.mark.parametrize(("window", "loss"), [(np.s_[1:99, 1:99], 0), (np.s_[:50, 30:70], 1.5), (np.s_[:50], 3)])
def test_a_guess_loses_by_how_much_of_the_edge_it_takes(window, loss):
    presence = Presence(3, edge_caution=3)
    fix_verdicts(presence, 0, 0)
    assert verdict_on(presence, window) == pytest.approx(-loss, abs=1e-3)


@pytest.mark.parametrize(("rows", "logit"), [(100, 1 + 2), (5, 1 + 2), (1, 1 + 2 / 5)])
def test_the_summary_has_little_say_on_a_small_guess(rows, logit):
    presence = Presence(3)
    fix_verdicts(presence, 1, 4)
    assert verdict_on(presence, np.s_[:rows]) == pytest.approx(logit, rel=1e-3)


def test_too_few_maps_are_refused():
    with pytest.raises(ValueError, match="three maps"):
        DPSHead([8, 8], 32, presence={})


@given(st.integers(0, 99))
def test_the_loss_written_the_slow_way(seed):
    torch.manual_seed(seed)
    presence = Presence(3, loss_weight=2, alarm_weight=3)
    features, guess = torch.randn(1, 3, 8, 8), torch.randn(1, 1, 8, 8)
    taken = torch.zeros(1, 1, 16, 16).bool()
    taken[..., :8, :12] = True

    verdicts, weights = presence.judge(features.relu())[0, 0], guess[0, 0].sigmoid() + 1e-4
    present = ((verdicts * weights).sum() / weights.sum()).sigmoid()
    worst = max(verdicts[y, x] for y in range(8) for x in range(8) if y > 4 or x > 6).sigmoid()
    maps = features[0].relu()
    summary = torch.cat([(maps * weights).sum((1, 2)) / weights.sum(), maps.mean((1, 2))])
    by_summary = presence.summary_judge(summary[:, None, None]).sigmoid().squeeze()
    error, summary_error = (-0.995 * each.log() - 0.005 * (1 - each).log() for each in (present, by_summary))
    expected = 2 * (error + summary_error / 2) - 3 * (1 - worst).log()
    torch.testing.assert_close(presence.loss(features, guess, torch.tensor([True]), taken), expected)
