"""model.pth: a model's weights, and its spec as plain values."""

import pickle
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mmcamo.model import builtin
from mmcamo.model.fingerprint import weights_fingerprint
from mmcamo.model.names import ModelName, is_built_in
from mmcamo.model.size_limit import SizeLimit, TooLarge
from mmcamo.model.spec import ModelSpec
from mmcamo.model.vetting import UnknownPart, UnsafePart, vet
from mmcamo.stack.plain_values import plain
from mmcamo.support.errors import UserError, first_few
from mmcamo.support.files import replacing

KEY = "mmcamo"  # under which a file keeps its spec


@dataclass
class SavedModel:
    name: str  # as the user gave it, for messages
    spec: ModelSpec | None  # None for a checkpoint that mmcamo did not write
    weights: dict[str, Tensor]
    dataset_meta: Any = None  # class names and colours, for OpenMMLab's tools
    known_fingerprint: str | None = None  # a built-in model's, whose resampled weights differ a little between CPUs

    def described(self) -> ModelSpec:
        """The spec, for work that cannot do without one."""
        if self.spec is None:
            remedy = "Use a model.pth from `mmcamo train`, or test this file with its config through `mmcamo test`."
            raise UserError(f"{self.name} does not describe its model", remedy)
        return self.spec

    def vet(self) -> None:
        """Refuse a model that is not safe to build, or whose parts have not been imported."""
        spec = self.described()
        try:
            vet(spec.model, spec.task)
        except UnknownPart as part:
            options = " ".join(f"--import {module}" for module in spec.imports or ["MODULE"])
            remedy = f"If it is a part that you trust, add {options}. `test` takes a config's custom_imports."
            raise UserError(f"{self.name} names {part}, and is refused; nothing in it was run", remedy) from None
        except UnsafePart as part:
            remedy = "A model file may hold only registered types, numbers and plain words."
            raise UserError(f"{self.name} names {part}, and is refused; nothing in it was run", remedy) from None

    def build(self) -> Any:
        """The model with its weights, ready to predict."""
        spec = self.described()
        self.vet()
        try:
            with self.size_limit():
                model = spec.task.build(spec.model)
        except (TypeError, ValueError, LookupError, AttributeError, AssertionError, RuntimeError) as error:
            problem = f"cannot build the model that {self.name} describes: {error}"
            raise UserError(problem, "It may need a newer mmcamo.") from None
        self.load_into(model)
        return model.eval()

    def network(self) -> nn.Module:
        """The model as a function from `spec.prepare`'s tensors to tensors, if that gives what testing gives."""
        spec = self.described()
        spec.refuse_if_unrepeatable(self.name)
        return spec.task.network(self.build(), spec.preprocess)

    @contextmanager
    def size_limit(self) -> Iterator[None]:
        """Build the model within this, so that a small file cannot make us fill the memory."""
        try:
            with SizeLimit(self.weights.values()):
                yield
        except TooLarge:
            problem = f"the weights of {self.name} do not fit the model, which is far larger than they are"
            raise UserError(problem, "Copy or download it again, or use the config that it was trained with.") from None

    def load_into(self, model: nn.Module) -> None:
        """Load every weight, or refuse: a model with a few random layers gives wrong results that look plausible."""
        state = model.state_dict()
        names = [name for name in state.keys() | self.weights.keys() if not name.endswith("num_batches_tracked")]
        if unfit := sorted(name for name in names if not fits(name, self.weights, state)):
            problem = f"{len(unfit)} weights of {self.name} do not fit the model: {first_few(unfit)}"
            raise UserError(problem, "Use the config that it was trained with; --init loads just the weights that fit.")
        model.load_state_dict(self.weights, strict=False)

    def fingerprint(self) -> str:
        return self.known_fingerprint or weights_fingerprint(self.weights)


def read_model(name: ModelName, foreign: bool = False, vetted: bool = True) -> SavedModel:
    """Open the model that a user names. Every command and `Predictor` come through here, with the name as it was given.

    Args:
        name: A model file, a checkpoint, or the name of a built-in model.
        foreign: Also take a checkpoint that mmcamo did not write, and so has no spec.
        vetted: Refuse a model that is not safe to build. Turn it off only to look at a model without building it.
    """
    if not is_built_in(name):
        return model_in(read_checkpoint(Path(name)), Path(name), foreign, vetted)
    name = str(name)
    return SavedModel(name, *builtin.load(name), known_fingerprint=builtin.fingerprint(name))


def read_spec(name: ModelName) -> ModelSpec:
    """What a model is. Builds nothing, and downloads nothing."""
    return builtin.spec_of(str(name)) if is_built_in(name) else read_model(name, vetted=False).described()


def model_in(content: dict[str, Any], path: Path, foreign: bool = False, vetted: bool = True) -> SavedModel:
    """The model in a checkpoint that `read_checkpoint` has read. The options are those of `read_model`."""
    weights, meta = weights_in(content, path), content.get("meta")
    spec = ModelSpec.from_stored(content[KEY], str(path)) if KEY in content else None
    saved = SavedModel(str(path), spec, weights, meta.get("dataset_meta") if isinstance(meta, dict) else None)
    if not foreign:
        saved.described()  # refuses a file without a spec
    if spec and vetted:
        saved.vet()
    return saved


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Load any PyTorch file as data from a stranger."""
    if not path.is_file():
        remedy = "Training leaves model.pth in its work folder. `mmcamo info` lists the built-in models."
        raise UserError(f"there is no file {path}", remedy)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged file can fail in the zip reader, the unpickler or the tensors
        # In a whole archive, the unpickler fails only at what it must not load.
        if isinstance(error, pickle.UnpicklingError) and zipfile.is_zipfile(path):
            problem = f"{path} holds pickled code or objects, and is refused; nothing in it was run"
            remedy = "It may hold only tensors and plain values, as our PlainCheckpointHook saves in any config."
            raise UserError(problem, remedy) from None
        remedy = "Copy or download it again. An exported file, such as ONNX, serves only `predict` and `info`."
        raise UserError(f"{path} is truncated, damaged or not a model file", remedy) from None
    if not isinstance(content, dict):
        raise UserError(f"{path} is not a model file", "Training leaves model.pth in its work folder.")
    if isinstance(content.get("meta"), dict):
        for executed in ("config", "cfg"):  # mmengine would run these as Python
            content["meta"].pop(executed, None)
    return content


def weights_in(content: dict[str, Any], path: Path, key: str = "state_dict") -> dict[str, Tensor]:
    weights = content.get(key, content)
    if not isinstance(weights, dict) or not weights or not all(map(_is_dense_tensor, weights.values())):
        remedy = "The DCNet authors' checkpoint needs `mmcamo convert` first." if "model" in content else ""
        raise UserError(f"{path} holds no weights under {key!r}", remedy)
    return {str(name).removeprefix("module."): tensor for name, tensor in weights.items()}


def _is_dense_tensor(value: Any) -> bool:
    if not isinstance(value, Tensor) or value.layout != torch.strided or value.is_meta:
        return False
    # A view can repeat one stored number into a tensor of any size.
    return value.numel() * value.element_size() <= value.untyped_storage().nbytes() + 2**20


def fits(name: str, weights: Mapping[str, Tensor], state: Mapping[str, Tensor]) -> bool:
    return name in weights and name in state and weights[name].shape == state[name].shape


def save_model(path: Path, weights: Mapping[str, Tensor], spec: ModelSpec, dataset_meta: Any = None) -> None:
    """`dataset_meta` is for OpenMMLab's tools. By default it names the spec's classes."""
    meta = {"dataset_meta": plain(dataset_meta or spec.task.dataset_meta(spec.classes))}
    with replacing(path) as scratch, scratch.open("wb") as file:
        torch.save({"state_dict": plain(weights), "meta": meta, KEY: spec.stored()}, file)
