import numpy as np
import pytest
from helpers import REPOSITORY, SMALL, mmcamo


@pytest.mark.stack
@pytest.mark.parametrize("name", ["dpsnet", "dcnet"])
def test_the_libraries_own_functions_take_an_exported_model_file(name, tmp_path):
    source, picture = REPOSITORY / f"tests/fixtures/release-0.2.0/{name}", SMALL.parents[1] / "data/test/images/0.png"
    assert mmcamo("export", source / "iter_80.pth", tmp_path / "crabs.pth") == 0
    files = str(tmp_path / "crabs.py"), str(tmp_path / "crabs.pth")
    if name == "dpsnet":
        from mmseg.apis import inference_model, init_model

        mask = inference_model(init_model(*files, device="cpu"), str(picture)).pred_sem_seg.data[0]
    else:
        from mmdet.apis import inference_detector, init_detector

        mask = inference_detector(init_detector(*files, device="cpu"), str(picture)).pred_instances.masks[0]
    assert (mask.numpy() != np.load(source / "predicted.npz")["masks"][0]).sum() <= 1
