import pytest
import torch

from mmcamo.det.dcnet.foreground import second_on_one_animal, share_out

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


@pytest.mark.parametrize(("between", "doubles"), [(0.8, [False, True]), (-3.0, [False, False])])
def test_two_peaks_are_two_animals_only_if_the_centre_map_dips_between_them(between, doubles):
    centres = torch.full((1, 1, 20, 40), -5.0)
    centres[0, 0, 10, 15:26] = between
    centres[0, 0, 10, 15], centres[0, 0, 10, 25] = 1.5, 1.0
    classes, masks = torch.tensor([[SURE, [4.0, 0.0]]]), torch.stack([bump(15, 15), bump(25, 15)])[None]
    assert second_on_one_animal(torch.ones(1, 1, 20, 40), classes, masks, centres)[0].tolist() == doubles
