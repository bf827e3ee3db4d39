import pytest
import torch

from mmcamo.det.dcnet.dense import vote_errors, votes_in
from mmcamo.det.dcnet.foreground import judged_by_map, seed_targets, share_out

SURE, DOUBTFUL = [5.0, 0.0], [0.0, 5.0]


def bump(x, width):
    """Logits on a 20×40 map that are above 0 within `width` of column x."""
    return (8 - 8 * ((torch.arange(40) - x) / width) ** 2).expand(20, -1)


@pytest.mark.parametrize("seed", range(5))
def test_each_pixel_of_the_map_goes_to_the_sure_prototype_with_the_highest_logit(seed):
    generator = torch.Generator().manual_seed(seed)
    foreground, masks = torch.randn(1, 1, 6, 7, generator=generator), torch.randn(1, 4, 6, 7, generator=generator)
    shared = share_out(foreground, torch.tensor([[SURE, DOUBTFUL, SURE, SURE]]), masks)[0] > 0
    for y in range(6):
        for x in range(7):
            best = max((0, 2, 3), key=lambda index: masks[0, index, y, x])
            assert shared[:, y, x].nonzero().flatten().tolist() == ([best] if foreground[0, 0, y, x] > 0 else [])


@pytest.mark.parametrize(
    ("column", "logits", "map_logit", "counts"),
    [
        (16, [4.0, 0.0], 5, False),  # a double
        (24, [4.0, 0.0], 5, True),  # a neighbour
        (24, DOUBTFUL, 5, False),
        (33, DOUBTFUL, 5, True),  # alone on a sure part of the map
        (33, DOUBTFUL, 1, False),
    ],
)
def test_whether_a_second_prototype_counts(column, logits, map_logit, counts):
    classes, masks = torch.tensor([[SURE, logits]]), torch.stack([bump(15, 8), bump(column, 8)])[None]
    judged = judged_by_map(torch.full((1, 1, 20, 40), map_logit), classes, masks)
    assert (judged[0].softmax(-1)[:, 0] > 0.5).tolist() == [True, counts]


def two_animals():
    masks = torch.zeros(2, 16, 16)
    masks[0, :8, :8], masks[1, 8:, 4:] = 1, 1
    return masks


def test_each_seed_learns_the_animal_under_it_and_only_the_first_its_label():
    masks, seeds = two_animals(), torch.tensor([8 * 6 + 5, 8 * 1 + 7, 8 * 1 + 1, 8 * 7 + 7])
    labels, targets, weights = seed_targets(seeds, (8, 8), masks, torch.tensor([2, 0]), no_object=3)
    assert (labels.tolist(), weights.tolist()) == ([0, 3, 2, 3], [0.5, 0, 1, 0.5])
    assert torch.equal(targets, torch.stack([masks[1], 0 * masks[0], masks[0], masks[1]]))

    labels, _, weights = seed_targets(seeds, (8, 8), masks[:0], torch.zeros(0).long(), no_object=3)
    assert (labels.tolist(), weights.tolist()) == ([3] * 4, [0] * 4)


@pytest.mark.parametrize("seed", range(3))
def test_the_error_of_the_votes_written_the_slow_way(seed):
    masks, centres = two_animals(), torch.randn(1, 3, 16, 16, generator=torch.Generator().manual_seed(seed))
    expected = []
    for mask in masks:
        pixels = mask.nonzero()
        middle_y, middle_x = (pixels + 0.5).mean(0) / 16
        errors = [
            abs((x + 0.5) / 16 + centres[0, 1, y, x] / 10 - middle_x)
            + abs((y + 0.5) / 16 + centres[0, 2, y, x] / 10 - middle_y)
            for y, x in pixels
        ]
        expected.append(float(sum(errors) / len(pixels) / ((len(pixels) + 4) ** 0.5 / 16)))
    assert vote_errors(votes_in(centres, (16, 16))[0], masks).tolist() == pytest.approx(expected, rel=1e-4)
