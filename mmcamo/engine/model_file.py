"""model.pth: weights, and as plain data all that is needed to rebuild the model and its preprocessing."""

import pickle
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mmcamo.engine.configs import PACKAGES, build_model
from mmcamo.engine.vetting import vetted
from mmcamo.errors import UserError, first_few
from mmcamo.files import replacing
from mmcamo.stack.checkpoints import plain

KEY = "mmcamo"
FORMAT = 1
MAX_SIZE = 8192


@dataclass
class Description:
    scope: str  # "mmseg" or "mmdet"
    model: dict[str, Any]
    size: int | None  # None if the model was tested through other transforms than ours
    classes: list[str]
    trained_on: list[str] = field(default_factory=list)  # hashes of the training images

    def stored(self) -> dict[str, Any]:
        return plain({"format": FORMAT, **asdict(self)})


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Load any PyTorch file as data from a stranger."""
    if not path.is_file():
        raise UserError(f"there is no file {path}", "Training leaves model.pth in its work folder.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged file can fail in the zip reader, the unpickler or the tensors
        if isinstance(error, pickle.UnpicklingError) and any(
            word in str(error) for word in ("GLOBAL", "Unsupported class")
        ):
            problem = f"{path} holds pickled code or objects, and is refused; nothing in it was run"
            remedy = "It may hold only tensors and plain values, as our PlainCheckpointHook saves in any config."
            raise UserError(problem, remedy) from None
        raise UserError(f"{path} is truncated, damaged or not a model file", "Copy or download it again.") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} is not a model file", "Training leaves model.pth in its work folder.")
    if isinstance(content.get("meta"), dict):
        for executed in ("config", "cfg"):  # mmengine would run these as Python
            content["meta"].pop(executed, None)
    return content


def weights_in(content: dict[str, Any], path: Path, key: str = "state_dict") -> dict[str, Tensor]:
    weights = content.get(key, content)
    if not isinstance(weights, dict) or not weights or not all(map(torch.is_tensor, weights.values())):
        remedy = "The DCNet authors' checkpoint needs `mmcamo convert` first." if "model" in content else ""
        raise UserError(f"{path} holds no weights under {key!r}", remedy)
    return {str(name).removeprefix("module."): tensor for name, tensor in weights.items()}


def description_in(content: dict[str, Any], path: Path) -> Description | None:
    """None for a checkpoint that mmcamo did not write."""
    stored = content.get(KEY)
    if stored is None:
        return None
    version = stored.get("format") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise UserError(f"{path} is of format {version}, newer than this mmcamo's {FORMAT}", "Upgrade mmcamo.")
    match stored:
        case {
            "format": 1,
            "scope": str(scope),
            "model": dict(model),
            "size": int() | None as size,
            "classes": list(classes),
            "trained_on": list(hashes),
        } if scope in PACKAGES and all(isinstance(each, str) for each in classes + hashes):
            if size is None or 0 < size <= MAX_SIZE:
                return Description(scope, vetted(model, scope, path), size, classes, hashes)
    raise UserError(f"the description of the model in {path} is damaged", "Copy or download it again.")


def load_weights(model: nn.Module, weights: Mapping[str, Tensor], path: Path) -> None:
    """Load every weight, or refuse: a model with a few random layers gives wrong results that look plausible."""
    state = model.state_dict()
    unfit = sorted(name for name in state.keys() | weights.keys() if not fits(name, weights, state))
    if unfit := [name for name in unfit if not name.endswith("num_batches_tracked")]:
        problem = f"{len(unfit)} weights of {path} do not fit the model: {first_few(unfit)}"
        raise UserError(problem, "Use the config that it was trained with; --init loads just the weights that fit.")
    model.load_state_dict(weights, strict=False)


def fits(name: str, weights: Mapping[str, Tensor], state: Mapping[str, Tensor]) -> bool:
    return name in weights and name in state and weights[name].shape == state[name].shape


def load_model(path: Path) -> tuple[Any, Description]:
    content = read_checkpoint(path)
    weights, description = weights_in(content, path), description_in(content, path)
    if description is None:
        remedy = "Use a model.pth from `mim train mmcamo`, or test this file with its config through `mim test mmcamo`."
        raise UserError(f"{path} does not describe its model", remedy)
    try:
        model = build_model(description.scope, description.model)
    except (TypeError, ValueError, KeyError, AttributeError, AssertionError, RuntimeError) as error:
        raise UserError(
            f"cannot build the model that {path} describes: {error}", "It may need a newer mmcamo."
        ) from None
    load_weights(model, weights, path)
    return model.eval(), description


def save_model(path: Path, weights: Mapping[str, Tensor], description: Description, dataset_meta: Any) -> None:
    content = {"state_dict": plain(weights), "meta": {"dataset_meta": plain(dataset_meta)}, KEY: description.stored()}
    with replacing(path) as scratch, scratch.open("wb") as file:
        torch.save(content, file)
