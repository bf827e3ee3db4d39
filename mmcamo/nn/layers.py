"""PyTorch's layers, with the same weights and results, where the stock ones are slow or refuse an input."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmcamo.stack.narrow_convolutions import protect_narrow_convolutions


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """On a CPU, convolutions run on oneDNN and matrix products on MKL, which is a third as fast on AMD's."""
    if inputs.device.type != "cpu" or torch.jit.is_tracing() or inputs.numel() < 256 * inputs.shape[-1]:
        return F.linear(inputs, weight, bias)
    # As one row: on a column, oneDNN takes up to four times as long over the weights' gradient.
    image = inputs.reshape(1, 1, -1, inputs.shape[-1]).permute(0, 3, 1, 2)
    return F.conv2d(image, weight[:, :, None, None], bias).permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], -1)


def batched_linear(inputs: Tensor, matrices: Tensor) -> Tensor:
    """(B, tokens, C) @ (B, C, D). A batch of one takes the quicker way of `linear` on a CPU."""
    if inputs.device.type == "cpu" and not torch.jit.is_tracing() and len(inputs) == 1:
        return linear(inputs, matrices[0].T)
    return inputs @ matrices


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return linear(inputs, self.weight, self.bias)


class BatchNorm2d(nn.BatchNorm2d):
    """Uses its running statistics on a batch of one 1×1 map, which has no variance."""

    def forward(self, inputs: Tensor) -> Tensor:
        if self.training and inputs.numel() == self.num_features:
            return F.batch_norm(inputs, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)
        return super().forward(inputs)


def adopt_layers(module: nn.Module) -> None:
    """Turn another library's linear and BatchNorm layers into ours, and make it safe for channels-last maps."""
    protect_narrow_convolutions(module)
    for layer in module.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = Linear
        elif type(layer) is nn.BatchNorm2d:
            layer.__class__ = BatchNorm2d


def resize(maps: Tensor, shape: tuple[int, ...]) -> Tensor:
    return F.interpolate(maps, size=tuple(shape), mode="bilinear", align_corners=False)


def to_tokens(maps: Tensor) -> Tensor:
    """(B, C, H, W) -> (B, H * W, C), at no cost for channels-last maps."""
    return maps.permute(0, 2, 3, 1).flatten(1, 2)


def to_maps(tokens: Tensor, shape: tuple[int, ...]) -> Tensor:
    return tokens.reshape(-1, shape[0], shape[1], tokens.shape[-1]).permute(0, 3, 1, 2)


def channels_last(maps: Tensor) -> Tensor:
    return maps.contiguous(memory_format=torch.channels_last)


def pixel_centres(shape: tuple[int, ...], device: torch.device) -> Tensor:
    """(H, W, 2): x and y, from 0 to 1 across the map."""
    y, x = ((torch.arange(side, device=device, dtype=torch.float32) + 0.5) / side for side in shape)
    return torch.stack(torch.broadcast_tensors(x[None], y[:, None]), dim=-1)


def attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    """Multi-head attention on (B, tokens, C)."""
    queries, keys, values = (split_heads(tokens, heads) for tokens in (queries, keys, values))
    if queries.device.type != "cpu":
        return merge_heads(F.scaled_dot_product_attention(queries, keys, values))
    # On a CPU the fused kernel, and a softmax along the last axis, are both slow for a few tokens.
    scores = keys @ queries.transpose(2, 3) * int(queries.shape[-1]) ** -0.5
    return merge_heads(scores.softmax(2).transpose(2, 3) @ values)


def short_softmax(scores: Tensor) -> Tensor:
    """Softmax along a last axis too short for the CPU kernel's vectors."""
    if scores.device.type != "cpu":
        return scores.softmax(-1)
    powers = (scores - scores.detach().amax(-1, keepdim=True)).exp_()
    return powers / powers.sum(-1, keepdim=True)


def split_heads(tokens: Tensor, heads: int) -> Tensor:
    """(B, tokens, C) -> (B, heads, tokens, C / heads)"""
    return tokens.reshape(tokens.shape[0], tokens.shape[1], heads, -1).transpose(1, 2)


def merge_heads(tokens: Tensor) -> Tensor:
    return tokens.transpose(1, 2).flatten(2)
