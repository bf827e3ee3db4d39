"""Small layers that DPS-Net's blocks share."""

import torch.nn.functional as F
from torch import Tensor, nn

from mmcamo.nn.layers import BatchNorm2d, Linear


class DilatedConv(nn.Conv2d):
    def forward(self, maps: Tensor) -> Tensor:
        if self.dilation[0] >= max(maps.shape[2:]):  # every tap but the middle one falls on padding
            return F.conv2d(maps, self.weight[:, :, 1:2, 1:2], self.bias)
        return super().forward(maps)


def conv_bn(inputs: int, outputs: int, kernel: int = 1, dilation: int = 1) -> nn.Sequential:
    conv = DilatedConv if dilation > 1 else nn.Conv2d
    padding = dilation * (kernel // 2)
    return nn.Sequential(conv(inputs, outputs, kernel, 1, padding, dilation, bias=False), BatchNorm2d(outputs))


def conv_bn_relu(inputs: int, outputs: int, kernel: int = 1) -> nn.Sequential:
    return conv_bn(inputs, outputs, kernel).append(nn.ReLU(inplace=True))


def mlp(inputs: int, hidden: int, outputs: int, bias: bool = True) -> nn.Sequential:
    return nn.Sequential(Linear(inputs, hidden), nn.GELU(), Linear(hidden, outputs, bias))
