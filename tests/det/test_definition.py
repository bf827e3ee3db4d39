"""DCNet written the slow way, on the names of the authors' checkpoint. Unlike test_reference.py, it needs no data."""

import math

import pytest
import torch
import torch.nn.functional as F
import torchvision
from helpers import mmcamo, tiny_config
from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch

from mmcamo import UserError
from mmcamo.det.dcnet.convert import convert_weights
from mmcamo.det.dcnet.ics import PlainAttention, ReferenceAttention
from mmcamo.model.file import read_model
from mmcamo.tasks import TASKS


def slow_reference_scores(queries, keys, second_keys, prototype_side, pixel_side, count):
    """One head's (N, D), (HW, D) and (HW, D) -> (N, HW)"""
    root = math.sqrt(queries.shape[1])
    totals = [float(sum(query @ key for query in queries)) for key in keys]
    references = [keys[index] for index in sorted(range(len(keys)), key=lambda index: -totals[index])[:count]]
    references += [torch.zeros_like(keys[0])] * (count - len(references))
    prototypes = prototype_side(torch.stack([queries @ reference / root for reference in references], 1))
    pixels = pixel_side(torch.stack([second_keys @ reference / root for reference in references], 1))
    return prototypes @ pixels.T / root


@torch.no_grad()
@pytest.mark.parametrize("pixels", [3, 8, 20])
def test_reference_attention(pixels):
    torch.manual_seed(pixels)
    layer = ReferenceAttention(12, heads=2, dropout=0.0, references=8).double()
    queries, keys, values = (torch.randn(2, count, 12).double() for count in (5, pixels, pixels))
    for index, ours in enumerate(layer(queries, keys, values)):
        projected = layer.query(queries), layer.key(keys), layer.second_key(keys), layer.value(values)
        heads = [
            slow_reference_scores(*inputs, layer.prototype_side, layer.pixel_side, 8).softmax(1) @ value
            for *inputs, value in zip(*(each[index].chunk(2, dim=1) for each in projected), strict=True)
        ]
        torch.testing.assert_close(ours, layer.out(torch.cat(heads, 1)))


def as_pytorchs(layer):
    stock = torch.nn.MultiheadAttention(layer.out.in_features, layer.heads, batch_first=True)
    projections = layer.query, layer.key, layer.value
    stock.in_proj_weight.data = torch.cat([each.weight for each in projections])
    stock.in_proj_bias.data = torch.cat([each.bias for each in projections])
    stock.out_proj.load_state_dict(layer.out.state_dict())
    return stock


@torch.no_grad()
def test_masked_attention_looks_only_inside_the_last_layers_masks():
    torch.manual_seed(0)
    head = TASKS["instances"].build(tiny_config("dcnet", "model.panoptic_head.attention=masked").model).panoptic_head
    attention, calls = head.eval().layers[1].cross_attention, []
    assert type(attention) is PlainAttention
    attention.register_forward_hook(lambda _, inputs, output: calls.append((inputs, output)))
    coarsest, mask_features = torch.randn(2, 64, 2, 3), torch.randn(2, 64, 16, 24)
    mask_features[1] = mask_features[1, :, :1, :1]  # so that each mask of this image is whole or empty
    first_prototypes = head.decode(coarsest, mask_features)[0]
    if (head.masks(first_prototypes, mask_features)[1] > 0).all():
        mask_features[1] *= -1
    calls.clear()
    first_prototypes = head.decode(coarsest, mask_features)[0]

    # As Mask2Former has it: the full masks are resized, and a prototype with an empty one may look everywhere.
    masks = torch.einsum("bnc,bchw->bnhw", head.mask_embed(first_prototypes), mask_features)
    outside = F.interpolate(masks, (2, 3), mode="bilinear").flatten(2).sigmoid() < 0.5
    empty = outside.all(-1)
    outside[empty] = False
    assert empty.any() and outside.any()
    (((queries, keys, values, _), ours),) = calls
    expected, _ = as_pytorchs(attention)(queries, keys, values, attn_mask=outside.repeat_interleave(attention.heads, 0))
    torch.testing.assert_close(ours, expected)


class AuthorsModel:
    """Draws each weight when the forward pass first asks for it, so `weights` ends as a checkpoint of theirs."""

    def __init__(self):
        self.weights = {}

    def weight(self, name, *shape):
        if name not in self.weights:
            noise = torch.randn(shape)
            if len(shape) > 1:
                self.weights[name] = noise / math.sqrt(math.prod(shape[1:]))
            else:
                self.weights[name] = noise / 10 + (1 if name.endswith(("weight", "running_var")) else 0)
        return self.weights[name].double()

    def affine(self, name, width):
        return self.weight(f"{name}.weight", width), self.weight(f"{name}.bias", width)

    def linear(self, name, tokens, width):
        matrix = self.weight(f"{name}.weight", width, tokens.shape[-1])
        return tokens @ matrix.T + self.weight(f"{name}.bias", width)

    def conv(self, name, maps, width, side=1, stride=1, bias=True):
        kernel = self.weight(f"{name}.weight", width, maps.shape[1], side, side)
        return F.conv2d(maps, kernel, self.weight(f"{name}.bias", width) if bias else None, stride, side // 2)

    def layer_norm(self, name, tokens):
        return F.layer_norm(tokens, tokens.shape[-1:], *self.affine(name, tokens.shape[-1]))

    def conv_bn(self, name, maps, width, side=1, stride=1):
        statistics = (self.weight(f"{name}.norm.running_{each}", width) for each in ("mean", "var"))
        maps = self.conv(name, maps, width, side, stride, bias=False)
        return F.batch_norm(maps, *statistics, *self.affine(f"{name}.norm", width))

    def feed_forward(self, name, tokens, width):
        return self.linear(f"{name}.linear2", self.linear(f"{name}.linear1", tokens, width).relu(), 256)

    def projections(self, name, *inputs):
        """PyTorch's attention stacks the query, key and value layers."""
        matrices = self.weight(f"{name}.in_proj_weight", 768, 256).chunk(3)
        biases = self.weight(f"{name}.in_proj_bias", 768).chunk(3)
        return [tokens @ matrix.T + bias for tokens, matrix, bias in zip(inputs, matrices, biases, strict=False)]

    def resnet50(self, image):
        maps, levels = F.max_pool2d(self.conv_bn("backbone.stem.conv1", image, 64, 7, 2).relu(), 3, 2, 1), []
        for stage, blocks in enumerate((3, 4, 6, 3)):
            for block in range(blocks):
                name, width, stride = f"backbone.res{stage + 2}.{block}", 64 << stage, 2 if stage and not block else 1
                inner = self.conv_bn(f"{name}.conv1", maps, width).relu()
                inner = self.conv_bn(f"{name}.conv2", inner, width, 3, stride).relu()
                shortcut = maps if block else self.conv_bn(f"{name}.shortcut", maps, 4 * width, 1, stride)
                maps = (self.conv_bn(f"{name}.conv3", inner, 4 * width) + shortcut).relu()
            levels.append(maps)
        return levels

    def decouple(self, levels, amplitude):
        name, resnet = "PCD.cam_extractor", torchvision.models.resnet18().eval()
        self.weights.update({f"{name}.backbone.{key}": value.clone() for key, value in resnet.state_dict().items()})
        vector = torch.nn.Sequential(*list(resnet.double().children())[:-1])(amplitude)
        stressed = levels[:1]
        for index, level in enumerate(levels[1:]):
            pixels = self.conv(f"{name}.input_proj1.{index}", level, 256).permute(0, 2, 3, 1)
            camouflage = self.conv(f"{name}.input_proj2.{index}", vector, 256).permute(0, 2, 3, 1)
            query, keys = self.projections(f"{name}.attention.{index}", camouflage, pixels)
            self.linear(f"{name}.attention.{index}.out_proj", query, 256)  # in the file, but unused
            stressed.append(level * ((query - keys) ** 2).sum(-1)[:, None] / 16)
        return stressed

    def fuse(self, levels):
        name, maps = "PCD.fusion_layer", []
        for index, level in enumerate(levels[:0:-1]):
            projected = self.conv(f"{name}.input_proj.{index}.0", level, 256)
            maps.append(F.group_norm(projected, 32, *self.affine(f"{name}.input_proj.{index}.1", 256)))
        shapes = torch.tensor([level.shape[2:] for level in maps])
        embeddings = self.weight(f"{name}.transformer.level_embed", 3, 256)
        positions = torch.cat([sines(level) + own for level, own in zip(maps, embeddings, strict=True)])
        centres = [((x + 0.5) / w, (y + 0.5) / h) for h, w in shapes.tolist() for y in range(h) for x in range(w)]
        tokens = torch.cat([level[0].flatten(1).T for level in maps])
        for index in range(6):
            layer = f"{name}.transformer.encoder.layers.{index}"
            offsets = self.linear(f"{layer}.self_attn.sampling_offsets", tokens + positions, 192).view(
                1, -1, 8, 3, 4, 2
            )
            locations = torch.tensor(centres).view(-1, 1, 1, 1, 2) + offsets / shapes.flip(1)[:, None]
            weights = self.linear(f"{layer}.self_attn.attention_weights", tokens + positions, 96).view(1, -1, 8, 12)
            values = self.linear(f"{layer}.self_attn.value_proj", tokens, 256).view(1, -1, 8, 32)
            weights = weights.softmax(-1).view(1, -1, 8, 3, 4)
            sampled = multi_scale_deformable_attn_pytorch(values, shapes, locations, weights)[0]
            tokens = self.layer_norm(
                f"{layer}.norm1", tokens + self.linear(f"{layer}.self_attn.output_proj", sampled, 256)
            )
            tokens = self.layer_norm(f"{layer}.norm2", tokens + self.feed_forward(layer, tokens, 1024))
        coarsest, _, finer = (
            part.T.reshape(level.shape) for part, level in zip(tokens.split(shapes.prod(1).tolist()), maps, strict=True)
        )
        lateral = self.conv(f"{name}.adapter_1", levels[0], 256, bias=False)
        lateral = F.group_norm(lateral, 32, *self.affine(f"{name}.adapter_1.norm", 256))
        merged = lateral + F.interpolate(finer, lateral.shape[2:], mode="bilinear")
        merged = self.conv(f"{name}.layer_1", merged, 256, 3, bias=False)
        merged = F.group_norm(merged, 32, *self.affine(f"{name}.layer_1.norm", 256)).relu()
        return coarsest, self.conv(f"{name}.mask_features", merged, 256)

    def side(self, name, letter):
        def layers(scores):
            hidden = self.layer_norm(
                f"{name}.LN_{letter}", self.linear(f"{name}.corr_proj_{letter}", scores, 32).relu()
            )
            return self.linear(f"{name}.proj_high_{letter}", hidden, 32)

        return layers

    def decode(self, coarsest):
        pixels, positions = coarsest[0].flatten(1).T, self.weight("ICP.query_embed.weight", 10, 256)
        keys, prototypes = pixels + sines(coarsest), torch.zeros_like(positions)
        for index in range(6):
            layer, placed = f"ICP.transformer.decoder.layers.{index}", prototypes + positions
            by_head = zip(
                *(x.chunk(8, 1) for x in self.projections(f"{layer}.self_attn", placed, placed, prototypes)),
                strict=True,
            )
            gathered = torch.cat(
                [(query @ key.T / math.sqrt(32)).softmax(1) @ value for query, key, value in by_head], 1
            )
            gathered = self.linear(f"{layer}.self_attn.out_proj", gathered, 256)
            prototypes = self.layer_norm(f"{layer}.norm1", prototypes + gathered)

            cross = f"{layer}.multihead_attn"
            second = keys @ self.weight(f"{cross}.k_proj_weight2", 256, 256).T + self.weight(f"{cross}.b_k2", 256)
            projected = *self.projections(cross, prototypes + positions, keys, pixels), second
            sides = self.side(f"{layer}.reference", "q"), self.side(f"{layer}.reference", "k")
            heads = [
                slow_reference_scores(query, key, second_key, *sides, 64).softmax(1) @ value
                for query, key, value, second_key in zip(*(each.chunk(8, 1) for each in projected), strict=True)
            ]
            gathered = self.linear(f"{cross}.out_proj", torch.cat(heads, 1), 256)
            prototypes = self.layer_norm(f"{layer}.norm2", prototypes + gathered)
            prototypes = self.layer_norm(f"{layer}.norm3", prototypes + self.feed_forward(layer, prototypes, 2048))
        return self.layer_norm("ICP.transformer.decoder.norm", prototypes)

    def __call__(self, image, amplitude):
        coarsest, mask_features = self.fuse(self.decouple(self.resnet50(image), amplitude))
        prototypes = embedded = self.decode(coarsest)
        for index in range(3):
            embedded = self.linear(f"ICP.mask_embed.layers.{index}", embedded.relu() if index else embedded, 256)
        self.weight("criterion.empty_weight", 2)
        return self.linear("ICP.class_embed", prototypes, 2), torch.einsum("nc,chw->nhw", embedded, mask_features[0])


def sines(maps):
    """DETR's normalised positions, (H · W, 256): y's waves, then x's."""
    height, width = maps.shape[2:]
    rates = 2 * math.pi / 10_000 ** (torch.arange(64).double() / 64)
    places = torch.tensor([((y + 1) / height, (x + 1) / width) for y in range(height) for x in range(width)])
    angles = places[..., None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


@torch.no_grad()
def test_convert_gives_the_function_that_the_authors_weights_define(tmp_path):
    torch.manual_seed(0)
    authors, (image, amplitude) = AuthorsModel(), torch.randn(2, 1, 3, 64, 96).double()
    expected = authors(image, amplitude)
    torch.save({"model": authors.weights, "iteration": 9}, tmp_path / "model_final.pth")
    assert mmcamo("convert", tmp_path / "model_final.pth", tmp_path / "model.pth") == 0

    model = read_model(tmp_path / "model.pth").build()
    assert sum(map(torch.numel, model.parameters())) == pytest.approx(52.5e6, rel=0.01)
    classes, masks = model.double().panoptic_head(model.features(image, amplitude))
    torch.testing.assert_close((classes[-1][0], masks[-1][0]), expected, atol=1e-3, rtol=0)

    with pytest.raises(UserError, match=r"ICP\.extra\.weight"):
        convert_weights({**authors.weights, "ICP.extra.weight": torch.ones(1)}, model.state_dict())
    del authors.weights["ICP.class_embed.bias"]
    with pytest.raises(UserError, match=r"nothing fills 1 .*cls_embed\.bias"):
        convert_weights(authors.weights, model.state_dict())
