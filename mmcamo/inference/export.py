"""Write a model in another runtime's format, and keep the file only if it agrees with PyTorch."""

from pathlib import Path

import numpy as np
import torch

from mmcamo.data.images.photos import read_image
from mmcamo.data.images.resizing import resize_photo
from mmcamo.data.scenes import generate_scene
from mmcamo.inference.backends import EXPORT_FORMATS, export_format
from mmcamo.model.file import read_model
from mmcamo.model.names import ModelName
from mmcamo.support.errors import UserError, first_line
from mmcamo.support.outputs import OutputFile
from mmcamo.tasks.networks import run_network
from mmcamo.tasks.preprocessing import batched


@torch.no_grad()
def export(model: ModelName, target: Path, photo: Path | None = None) -> str:
    """Checks on `photo`, or else on generated scenes, in three shapes and two batch sizes. Returns the agreement."""
    file_format = export_format(target)
    if file_format is None:
        endings = " or ".join([*EXPORT_FORMATS, ".pth"])
        raise UserError(f"{target} does not end in {endings}", "The ending says which format to write.")
    output = OutputFile(target, "exported models", [Path(model), photo])
    saved = read_model(model)
    spec, network = saved.described(), saved.network()

    if photo:
        scene = read_image(photo, value_range=spec.value_range)
    else:
        scene, _ = generate_scene(np.random.default_rng(0), 256)
    size = spec.preprocess.size
    wide = resize_photo(scene, (max(size // 2, 1), size))
    tall = resize_photo(scene, (size, max(size // 3, 1)))
    singles = [batched([spec.prepare(view)]) for view in (scene, tall)]
    triple = batched([spec.prepare(np.ascontiguousarray(view)) for view in (wide, wide[::-1], wide[:, ::-1])])
    with output.writing() as scratch:
        try:
            # Traced at a third batch size, so that the checks below would show a size that got fixed in the file.
            file_format.write(network, spec, [each[:2] for each in triple], scratch)
        except RuntimeError as error:  # as for an operation that the format lacks
            raise UserError(f"cannot export {saved.name}: {first_line(error)}", "Nothing was written.") from None
        backend = file_format.load(scratch, "cpu")
        try:
            pairs = [(run_network(network, inputs), backend(*inputs)) for inputs in (*singles, triple)]
        except Exception as error:  # a runtime's errors share no base class
            problem = f"the exported model fails at another input size: {error}"
            raise UserError(problem, "Nothing was written.") from None
        agreement = spec.task.compare(pairs)
        if not agreement.close_enough:
            raise UserError(f"the exported model disagrees with PyTorch: {agreement.measure}", "Nothing was written.")
    return agreement.measure
