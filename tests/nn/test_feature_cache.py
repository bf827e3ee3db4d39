import pytest
import torch
from helpers import CONFIGS, mmcamo

from mmcamo.model.file import read_model
from mmcamo.nn.backbones import TimmBackbone
from mmcamo.nn.feature_cache import FeatureCache
from mmcamo.nn.frozen_vit import FrozenViT

pytestmark = pytest.mark.stack

TINY = ["model.backbone.model_name=test_vit", "model.backbone.blocks=[1,2,3,4]", "model.decode_head.patches=2"]


def backbone(seed=0, folder=None, limit=10**9, most_new=1000, blocks=(1, 2)):
    torch.manual_seed(seed)
    network = FrozenViT("test_vit", 64, blocks, scales=(2, 1), channels=8, pretrained=False)
    if folder:
        network.cache = FeatureCache(folder, network.network_id(), limit, most_new)
    return network


def images(count, seed=0, side=64):
    return torch.randn(count, 3, side, side, generator=torch.Generator().manual_seed(seed))


def test_stored_features_are_the_networks_own(tmp_path):
    network, batch = backbone(folder=tmp_path).eval(), images(2)
    first, again = network(batch), network(batch)
    assert (network.cache.misses, network.cache.hits) == (2, 2)
    assert [0 < path.stat().st_size - network.bytes_per_image() < 100 for path in tmp_path.glob("*.features")] == [
        True
    ] * 2
    network.cache = None
    for computed, read, uncached in zip(first, again, network(batch), strict=True):
        assert torch.equal(computed, read)
        torch.testing.assert_close(read, uncached, atol=5e-3, rtol=0)  # float16's rounding


def test_a_mirror_image_shares_its_features(tmp_path):
    network, batch = backbone(folder=tmp_path).train(), images(4)
    network.projections.eval()
    torch.nn.init.normal_(network.projections[0].parts.weight, std=0.1)  # so that a patch's halves differ
    upright, mirrored = network(batch)[0], network(batch.flip(3))[0]
    assert (network.cache.misses, network.cache.hits) == (4, 4)
    assert torch.equal(upright, mirrored.flip(3))
    # Each map lies over its own image: one of the two is what predicting gives.
    network.eval().cache = None
    for index, image in enumerate(batch):
        views = ((image, upright), (image.flip(2), mirrored))
        gaps = [(network(view[None])[0][0] - maps[index]).abs().max() for view, maps in views]
        assert min(gaps) < 5e-3 < max(gaps)


@pytest.mark.parametrize("centring", [0, 0.7, 1])
def test_centring_takes_out_that_share_of_what_a_photos_tokens_have_in_common(centring):
    torch.manual_seed(0)
    network = FrozenViT("test_vit", 64, (1, 2), (2, 1), 8, pretrained=False, centring=centring, extra_map=True).eval()
    levels = network.encode(images(2))
    scenes = torch.randn(2, network.network.embed_dim, 1, 1)  # another for each photo
    shifted = network.project([level + scenes for level in levels])
    assert [each.shape[1] for each in shifted] == network.out_channels

    network.centring = 0
    centred = [level - centring * level.mean((2, 3), keepdim=True) + (1 - centring) * scenes for level in levels]
    torch.testing.assert_close(shifted[:2], network.project(centred)[:2])
    torch.testing.assert_close(shifted[2], network.project([level + scenes for level in levels])[2])


@pytest.mark.parametrize("change", ["pixel", "size", "weights", "blocks", "precision"])
def test_a_stale_entry_is_never_used(tmp_path, change):
    backbone(folder=tmp_path).stored_features(images(1)[0])
    network = backbone(int(change == "weights"), tmp_path, blocks=(1, 3) if change == "blocks" else (1, 2))
    image = images(1, side=48 if change == "size" else 64)[0]
    if change == "pixel":
        image[0, 5, 5] += 0.02
    with torch.autocast("cpu", torch.bfloat16, enabled=change == "precision"):
        network.stored_features(image)
    assert (network.cache.misses, network.cache.hits) == (1, 0)


def test_inputs_that_never_repeat_do_not_flood_the_folder(tmp_path):
    backbone(folder=tmp_path, most_new=2)(images(5))
    assert len(list(tmp_path.glob("*.features"))) == 2


@pytest.mark.parametrize("config", ["dpsnet_dinov2_base.py", "dcnet_dinov2.py"])
def test_cached_and_uncached_features_give_the_same_model(scenes, tmp_path, monkeypatch, capsys, config):
    monkeypatch.setenv("MMCAMO_FEATURE_CACHE", str(tmp_path / "cache"))
    settings = TINY if config.startswith("dpsnet") else [*TINY[:2], "model.train_cfg.num_points=64"]

    def train(name, *more):
        options = ["--data", scenes, "--work-dir", tmp_path / name, "--size", 64, "--steps", 3, "--batch-size", 2]
        options += ["--no-pretrained", "--device", "cpu", "--cfg-options", *settings, *more]
        assert mmcamo("train", CONFIGS / config, *options) == 0
        return read_model(tmp_path / name / "model.pth").fingerprint(), capsys.readouterr().out

    uncached, said = train("uncached", "custom_hooks=[]")
    assert "Features" not in said
    first, said = train("first")
    assert "6 computed" in said
    assert f"MB in {tmp_path / 'cache'}" in said
    second, said = train("second")
    assert "0 computed, 6 read" in said
    monkeypatch.setenv("MMCAMO_FEATURE_CACHE", str(tmp_path / "first/model.pth/cache"))
    unwritable, said = train("unwritable")
    assert "MMCAMO_FEATURE_CACHE" in said
    assert uncached == first == second == unwritable


def test_pvt_sees_the_input_as_it_is():
    """Its first kernel is 7 wide, which is no reason to resample 352 pixels to 350."""
    network, batch = TimmBackbone("pvt_v2_b0", pretrained=False).eval(), images(1)
    for ours, timms in zip(network(batch), network.network(batch), strict=True):
        torch.testing.assert_close(ours, timms, atol=1e-4, rtol=1e-4)
