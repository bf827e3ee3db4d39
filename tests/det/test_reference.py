"""Against outputs of the authors' code, from a checkpoint in their format."""

import zlib

import numpy as np
import pytest
import torch
from helpers import mmcamo, read, shared
from mmdet.structures import DetDataSample

from mmcamo import Predictor
from mmcamo.data.images.photos import read_image
from mmcamo.model.file import read_model, save_model
from mmcamo.nn.fourier import camouflage_image

pytestmark = pytest.mark.xdist_group("reference")


def stand_in(name, shape):
    z = np.random.RandomState(zlib.crc32(f"19:{name}".encode())).standard_normal(shape)
    if name.endswith("num_batches_tracked"):
        return torch.tensor(0)
    if name.endswith("running_var"):
        z = 1 + 0.1 * abs(z)
    elif not name.endswith(("query_embed.weight", "level_embed")):
        z = z / np.sqrt(np.prod(shape[1:])) if len(shape) > 1 else 1 + 0.1 * z if name.endswith("weight") else 0.05 * z
    return torch.from_numpy(z).float()


@pytest.fixture(scope="module")
def theirs():
    return {
        name: stand_in(name, shape) for name, shape in read(shared("dcnet-reference/state_dict_shapes.json")).items()
    }


@pytest.fixture(scope="module")
def converted(theirs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    torch.save({"model": theirs, "trainer": {"iteration": 9}, "iteration": 9}, folder / "model_final.pth")
    assert mmcamo("convert", folder / "model_final.pth", folder / "model.pth") == 0
    saved = read_model(folder / "model.pth")
    return saved.build(), saved.spec


@pytest.fixture(scope="module")
def expected():
    return dict(np.load(shared("dcnet-reference/outputs.npz")))


def preprocessed(model, rgb):
    sample = DetDataSample(metainfo={"img_shape": rgb.shape[:2], "ori_shape": rgb.shape[:2]})
    bgr = torch.from_numpy(rgb[..., ::-1].astype(np.uint8)).permute(2, 0, 1)
    return model.data_preprocessor({"inputs": [bgr], "data_samples": [sample]})


def photo():
    return read_image(shared("dcnet-reference/image.png"))


def test_amplitude_image(expected):
    ours = camouflage_image(torch.tensor(photo()).permute(2, 0, 1).float(), "amplitude").permute(1, 2, 0).numpy()
    assert np.abs(ours - expected["amplitude"]).max() <= 1
    assert (ours != expected["amplitude"]).mean() < 1e-3


@torch.no_grad()
def test_step_1_up_to_the_decoder(converted, expected):
    model = converted[0]
    image, amplitude = (preprocessed(model, each)["inputs"] for each in (photo(), expected["amplitude"]))
    levels, vector = model.backbone(image), model.neck.camouflage_vector(amplitude)
    mask_features, (coarsest, *_) = model.panoptic_head.pixel_decoder(model.neck(levels, amplitude))
    ours = {
        "res5_mean": levels[3].mean(1),
        "camouflage_vector": vector,
        "pixels_stride32": coarsest,
        "mask_features_mean": mask_features.mean(1),
    }
    ours.update(
        {
            f"difference_res{3 + n}": attention(levels[1 + n], vector)[0]
            for n, attention in enumerate(model.neck.attentions)
        }
    )
    for name, value in ours.items():
        np.testing.assert_allclose(value[0], expected[name], atol=1e-3, rtol=0, err_msg=name)


@torch.no_grad()
def test_step_2_the_decoder_in_float64(converted, expected):
    head = converted[0].panoptic_head.double()
    logits = torch.cat(
        [head.cls_embed(each) for each in head.decode(torch.tensor(expected["pixels_stride32"])[None].double(), None)]
    )
    head.float()
    np.testing.assert_allclose(logits, expected["class_logits"], atol=1e-4, rtol=0)


@torch.no_grad()
def test_step_3_end_to_end(converted, expected, tmp_path):
    model, spec = converted
    batch = preprocessed(model, photo())
    assert np.corrcoef(model(**batch, mode="tensor")[1][-1].flatten(), expected["mask_logits"].ravel())[0, 1] > 0.995
    scores = expected["scores"][expected["areas"] > 0]
    np.testing.assert_allclose(model(**batch, mode="predict")[0].pred_instances.scores, scores, atol=0.02)

    assert spec.size == 1024
    spec.size = 288
    save_model(tmp_path / "model.pth", model.state_dict(), spec)
    result = Predictor(tmp_path / "model.pth", precision="float32", threshold=0)(photo())
    np.testing.assert_allclose([each.score for each in result.objects], scores, atol=0.02)
