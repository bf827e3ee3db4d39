import pytest
import timm
import torch
import torch.nn.functional as F

from mmcamo.nn.backbones import TimmBackbone
from mmcamo.nn.frozen_norm import fold_for_predicting
from mmcamo.nn.layers import attend, linear, short_softmax

pytestmark = pytest.mark.stack


def test_quick_layers_equal_pytorchs():
    torch.manual_seed(0)
    tokens, weight, bias = torch.randn(2, 300, 16), torch.randn(5, 16), torch.randn(5)
    torch.testing.assert_close(linear(tokens, weight, bias), F.linear(tokens, weight, bias))
    torch.testing.assert_close(short_softmax(100 * tokens), (100 * tokens).softmax(-1))
    heads = tokens.view(2, 300, 4, 4).transpose(1, 2)
    expected = F.scaled_dot_product_attention(heads, 2 * heads, -heads).transpose(1, 2).flatten(2)
    torch.testing.assert_close(attend(tokens, 2 * tokens, -tokens, 4), expected)


@pytest.mark.parametrize("name", ["resnet18", "test_resnet"])
def test_folded_norms_train_and_predict_as_frozen_ones(name):
    torch.manual_seed(0)
    ours = TimmBackbone(name, pretrained=False, frozen_norm=True).double().train()
    for value in ours.state_dict().values():
        if value.ndim == 1:
            value += torch.rand_like(value) / 4
    stock = timm.create_model(name, features_only=True).double().eval()
    stock.load_state_dict(ours.network.state_dict())
    images = torch.randn(2, 3, 40, 40).double()
    outputs = [network(images)[-1] for network in (ours, stock)]
    torch.testing.assert_close(*outputs)
    sum(outputs).square().sum().backward()
    for folded, plain in zip(ours.parameters(), stock.parameters(), strict=True):
        torch.testing.assert_close(folded.grad, plain.grad if folded.ndim == 4 else None)

    fold_for_predicting(ours.eval(), torch.float64)
    torch.testing.assert_close(ours(images)[-1], outputs[1])
