"""Each block against its formula, written the slow way."""

import itertools
import math

import pytest
import torch
import torch.nn.functional as F

from mmcamo.seg.dpsnet.aggregator import Aggregator
from mmcamo.seg.dpsnet.boundary import BFM, BoundaryDecoder
from mmcamo.seg.dpsnet.decoder import FPNDecoder
from mmcamo.seg.dpsnet.extractors import LocalExtractor, global_templates
from mmcamo.seg.dpsnet.mffm import MFFM
from mmcamo.seg.dpsnet.transformer import Correlation

close = torch.testing.assert_close


@pytest.fixture(autouse=True)
def seeded_in_float64():
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def up(maps, like):
    return F.interpolate(maps, like.shape[2:], mode="bilinear")


@pytest.mark.parametrize("shape", [(20, 25), (11, 12), (3, 13)])
def test_mffm(shape):
    block, x = MFFM(5, 4).eval(), torch.randn(2, 5, *shape)
    q, previous = block.reduce(x), 0
    for (conv, norm), rate in zip(block.dilated, (6, 12, 18), strict=True):
        previous = norm(F.conv2d(q + previous, conv.weight, padding=rate, dilation=rate))
    close(block(x), F.relu(block.shortcut(x) + previous))


def test_global_templates():
    x = torch.randn(2, 4, 3, 5)
    for image, channel in itertools.product(range(2), range(4)):
        region = x[image, channel].exp() / x[image, channel].exp().sum()
        close(global_templates(x)[image, channel], (x[image] * region).sum((1, 2)))


def bilinear(maps, x, y):
    x, y = (min(max(at * side - 0.5, 0), side - 1) for at, side in ((x, maps.shape[2]), (y, maps.shape[1])))
    pixels = itertools.product(range(maps.shape[1]), range(maps.shape[2]))
    return sum(maps[:, i, j] * max(0, 1 - abs(y - i)) * max(0, 1 - abs(x - j)) for i, j in pixels)


def test_local_templates():
    block, x = LocalExtractor(4, patches=3, points=2, deformable=True, offset_scale=1 / 3), torch.randn(1, 4, 5, 7)
    torch.nn.init.normal_(block.offset_encoder[-1].weight, std=5)
    offsets = block.offset_encoder(F.interpolate(x, (6, 6), mode="bilinear")).tanh()[0] / 3
    templates = block(x)[0]
    for row, column, i, j in itertools.product(range(3), range(3), range(2), range(2)):
        dx, dy = offsets[:, 2 * row + i, 2 * column + j].tolist()
        expected = bilinear(x[0], (column + (j + 0.5) / 2 + dx) / 3, (row + (i + 0.5) / 2 + dy) / 3)
        close(templates[3 * row + column, 2 * i + j], expected, atol=1e-5, rtol=0)


def test_all_pixels():
    x = torch.randn(1, 4, 6, 6)
    patches = F.unfold(x, 3, stride=3).view(4, 9, 4).permute(2, 1, 0)
    close(LocalExtractor(4, 2, None, False, 0)(x)[0], patches, atol=1e-5, rtol=0)


def test_offsets_start_at_zero_get_gradients_and_move_the_points():
    block, x = LocalExtractor(8, 12, 3, True, 1 / 3), torch.randn(2, 8, 44, 44)
    grid, before = block.locations(x)
    close(before, grid.double().expand_as(before))
    optimiser = torch.optim.Adam(block.parameters(), 0.05)
    for _ in range(2):
        block(x).square().mean().backward()
        optimiser.step()
    assert all(parameter.grad.any() for parameter in block.parameters())
    assert 0.02 / 12 < (block.locations(x)[1] - grid).abs().max() <= 1 / 3 / 12 + 1e-6


def test_aggregator():
    block, templates, local = Aggregator(64), torch.randn(1, 64, 64), torch.randn(1, 4, 3, 64)

    def self_attention(layer, tokens):
        peer = torch.nn.MultiheadAttention(64, 2)
        peer.in_proj_weight, peer.in_proj_bias, peer.out_proj = layer.qkv.weight, layer.qkv.bias, layer.out
        return tokens + peer(*[layer.norm(tokens)] * 3)[0]

    def gathered(branch, groups):
        pooled = [sum(w * t for w, t in zip(branch.score(group).softmax(0), group, strict=True)) for group in groups]
        scores = torch.tensor([[q @ branch.key(each) / math.sqrt(64) for each in pooled] for q in block.query(g)])
        return scores.softmax(1) @ branch.value(torch.stack(pooled))

    with torch.no_grad():
        g = self_attention(block.global_attention, templates[0])
        patches = torch.stack([self_attention(block.local_attention, patch) for patch in local[0]])
        inter, intra = gathered(block.inter_patch, patches.transpose(0, 1)), gathered(block.intra_patch, patches)
        close(block(templates, local)[0], g + block.fuse(torch.cat([inter, intra], 1)))


@pytest.mark.parametrize("batch", [1, 2])
def test_correlation(batch):
    block, x, templates = Correlation(6), torch.randn(batch, 6, 17, 18), torch.randn(batch, 6, 6)
    cosines = torch.stack([F.cosine_similarity(x, templates[:, k, :, None, None], dim=1) for k in range(6)], 1)
    weight = torch.cat([block.from_cosines.weight[..., None, None], block.from_features.weight], 1)
    close(block(x, templates), F.conv2d(torch.cat([cosines, x], 1), weight, block.from_features.bias))


def test_boundary_decoder_and_bfm():
    decoder, fusion, levels = BoundaryDecoder(6, 2).eval(), BFM(6), [torch.randn(2, 6, 8, 10), torch.randn(2, 6, 4, 5)]
    boundary = decoder.out(torch.cat([decoder.convs[0](levels[0]), up(decoder.convs[1](levels[1]), levels[0])], 1))
    close(decoder(levels), boundary)
    x, edge = levels[1], up(boundary.sigmoid(), levels[1])
    attention = fusion.attention((edge * x).sum((2, 3)) / edge.sum((2, 3)))[..., None, None]
    close(fusion(x, boundary.sigmoid()), fusion.out(attention * edge * x + x), atol=1e-5, rtol=0)


def test_fpn():
    decoder, (fine, middle, coarse) = (
        FPNDecoder(3, 3, False).eval(),
        (torch.randn(1, 3, side, side) for side in (9, 5, 3)),
    )
    expected = decoder.convs[1](fine + up(decoder.convs[0](middle + up(coarse, middle)), fine))
    close(decoder([fine, middle, coarse]), expected)
