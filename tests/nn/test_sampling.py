import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmcamo.nn import sampling, sampling_cpu
from mmcamo.stack import embedding_bag
from mmcamo.stack.cuda_kernel import has_cuda_kernel

pytestmark = pytest.mark.stack


def problem(seed, shapes, batch=2, heads=2, points=3, dtype=torch.float64, device="cpu"):
    torch.manual_seed(seed)
    by_point = (batch, 5, heads, len(shapes), points)
    values = torch.randn(batch, sum(height * width for height, width in shapes), heads, 8)
    tensors = values, torch.rand(*by_point, 2) * 2 - 0.5, torch.rand(by_point)  # half of each axis is outside
    return [each.to(device, dtype).requires_grad_() for each in tensors]


def assert_agrees_with_mmcv(sample, shapes, values, locations, weights, **tolerance):
    from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch

    ours, theirs = (each(values, shapes, locations, weights) for each in (sample, multi_scale_deformable_attn_pytorch))
    torch.testing.assert_close(ours, theirs, **tolerance)
    direction = torch.randn_like(theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(each, (values, locations, weights), direction) for each in (ours, theirs)), **tolerance
    )


@pytest.mark.parametrize("path", ["embedding_bag", "grid_sample"])
@given(
    st.integers(0, 99),
    st.lists(st.tuples(st.integers(1, 7), st.integers(1, 7)), min_size=1, max_size=3),
    st.integers(1, 3),
    st.integers(1, 3),
)
def test_forward_and_backward(path, seed, shapes, batch, heads):
    assert_agrees_with_mmcv(sampling.PATHS[path], shapes, *problem(seed, shapes, batch, heads))


def test_in_several_blocks(monkeypatch):
    monkeypatch.setattr(sampling_cpu, "_BLOCK", 50)
    assert_agrees_with_mmcv(
        sampling.sample_deformable, [(4, 5), (2, 3)], *problem(0, [(4, 5), (2, 3)], dtype=torch.float32)
    )


def _gone(*arguments):
    raise AttributeError("no such operator")


@pytest.mark.parametrize("operator", [_gone, lambda vectors, table, rows: torch.zeros(rows.shape)])
def test_backward_survives_a_private_op_that_is_gone_or_changed(operator, monkeypatch):
    assert embedding_bag._private_op_works()
    monkeypatch.setattr(embedding_bag, "_by_private_op", operator)
    monkeypatch.setattr(embedding_bag, "_private_op_works", embedding_bag._private_op_works.__wrapped__)
    assert_agrees_with_mmcv(sampling.sample_deformable, [(4, 5), (2, 3)], *problem(0, [(4, 5), (2, 3)]))


def test_wild_locations_stay_inside_the_table():
    values, locations, weights = problem(0, [(3, 3)])
    for wild in (torch.nan, torch.inf, -1e30):
        assert not sampling.sample_deformable(values, [(3, 3)], torch.full_like(locations, wild), weights).any()


@pytest.mark.gpu
@pytest.mark.parametrize("path", ["mmcv's CUDA kernel", "grid_sample"])
@pytest.mark.parametrize("batch", [1, 65])
def test_on_a_gpu(path, batch):
    if path != "grid_sample" and not has_cuda_kernel():
        pytest.skip("needs mmcv compiled for CUDA")
    shapes = [(9, 7), (4, 3)]
    tensors = problem(0, shapes, batch, dtype=torch.float32, device="cuda")
    assert_agrees_with_mmcv(sampling.PATHS[path], shapes, *tensors, atol=1e-4, rtol=1e-4)
