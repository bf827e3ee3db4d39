"""The one description of a model. Training writes it; testing, predicting and export all build from it."""

import copy
import math
import re
from dataclasses import dataclass, field, fields, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from mmcamo.model.downloads import turn_off_downloads
from mmcamo.model.migrations import FORMAT, migrate, refuse_newer_format
from mmcamo.model.pipeline import Step, names_of, photo_steps, pipeline_of, size_and_unrepeatable, with_photo_steps
from mmcamo.model.vetting import PIPELINE_STEPS, UnknownPart, UnsafePart, is_small_and_plain, vet
from mmcamo.stack.config_tree import nodes, nodes_of_type, unscoped_type
from mmcamo.stack.plain_values import plain
from mmcamo.support.errors import UserError
from mmcamo.tasks import Task, task_for_scope
from mmcamo.tasks.preprocessing import Prepared, PreprocessSpec
from mmcamo.tasks.resize_steps import MAX_SIZE, OUR_RESIZES, StockResize, is_size

if TYPE_CHECKING:
    from mmengine import Config

_MODULE_NAME = re.compile(r"\w+(\.\w+)*")


@dataclass
class ModelSpec:
    """
    Attributes:
        task: What the model finds: masks or instances.
        model: The `model` of its config, with downloads off.
        size: The side to which a photo is resized. None if its test pipeline had no step that we can repeat.
        classes: What it finds, in the order of its labels.
        trained_on: Fingerprints of its training photos. None means unknown, which is not the same as none.
        value_range: Black and white of a deep photo. None scales each photo by its own values.
        photo_steps: The steps of its test pipeline that change a photo. None if they were not recorded.
        unrepeatable: What testing does to a photo that predicting cannot, by name.
        imports: The user's own modules that its config imported. They are only ever shown, never imported.
        name: What reports call it: the name of the config that trained it. None if that was not recorded.
        training: How it was trained, for people to read.
        versions: Of mmcamo and the libraries that it was trained with.
        looks: The most looks that predicting takes at one photo, unless the user says otherwise.
        counting: The version of the rules that turn its maps into objects.
    """

    task: Task
    model: dict[str, Any]
    size: int | None
    classes: list[str]
    trained_on: list[str] | None = None
    value_range: tuple[float, float] | None = None
    photo_steps: list[Step] | None = None
    unrepeatable: list[str] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    name: str | None = None
    training: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    looks: int = 1
    counting: int = 2

    @classmethod
    def from_config(
        cls,
        config: "Config",
        classes: list[str],
        trained_on: list[str] | None = None,
        value_range: tuple[float, float] | None = None,
        training: dict[str, Any] | None = None,
        name: str | None = None,
    ) -> "ModelSpec":
        """Describe the model that a config is about to train. Refuses one whose file could not be opened again."""
        task = task_for_scope(config.default_scope)
        model = _storable_model(config.model, task)
        pipeline = plain(pipeline_of(config.get("test_dataloader") or config.get("val_dataloader")))
        steps = photo_steps(pipeline)
        size, unrepeatable = size_and_unrepeatable(steps, model, task)
        if size is not None and not is_size(size):
            remedy = f"Give it a whole number from 1 to {MAX_SIZE}."
            raise UserError(f"the size of the resize in the test pipeline is {size!r}", remedy)
        for reader in nodes_of_type(pipeline, "LoadPhoto"):
            value_range = value_range or reader.get("value_range")

        imports = (config.get("custom_imports") or {}).get("imports") or []
        imports = [imports] if isinstance(imports, str) else imports
        return cls(
            task,
            model,
            size,
            list(classes),
            trained_on=None if trained_on is None else list(trained_on),
            value_range=value_range,
            photo_steps=steps if is_small_and_plain(steps) else None,
            unrepeatable=unrepeatable,
            imports=[each for each in imports if _MODULE_NAME.fullmatch(each) and each.split(".")[0] != "mmcamo"],
            name=name,
            training=dict(training or {}),
            versions=_versions(task),
        )

    @classmethod
    def from_stored(cls, stored: Any, name: str) -> "ModelSpec":
        """Read what `stored` wrote in this or an earlier release. `name` is the file's, for messages."""
        damaged = UserError(f"the description of the model in {name} is damaged", "Copy or download it again.")
        if not isinstance(stored, dict) or not is_small_and_plain(stored) or not isinstance(stored.get("format"), int):
            raise damaged
        refuse_newer_format(stored["format"], name)
        try:
            stored = migrate(copy.deepcopy(stored))
            settings = {each.name: stored[each.name] for each in fields(cls) if each.name != "task"}
            spec = cls(task_for_scope(stored["scope"]), **settings)
            spec._check_types()
        except (KeyError, TypeError, ValueError, AttributeError, UserError):
            raise damaged from None
        _drop_initial_weights(spec.model)
        return spec

    def stored(self) -> dict[str, Any]:
        """As plain values, for a model file."""
        settings = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "task"}
        return plain({"format": FORMAT, "scope": self.task.scope, **settings})

    def _check_types(self) -> None:
        """Raise ValueError or TypeError unless each field is what it says."""
        names = (self.classes, self.trained_on or [], self.unrepeatable, self.imports)
        tables = (self.model, self.training, self.versions, *(self.photo_steps or []))
        if not (
            all(isinstance(each, list) and all(isinstance(name, str) for name in each) for each in names)
            and all(isinstance(each, dict) for each in tables)
            and all(_MODULE_NAME.fullmatch(name) for name in self.imports)
            and self.classes
            and is_size(self.looks)
            and self.counting in (1, 2)
            and isinstance(self.name, str | None)
            and (self.size is None or is_size(self.size))
        ):
            raise ValueError("a field has the wrong type")
        if self.value_range is not None:
            black, white = self.value_range = tuple(self.value_range)  # type: ignore[assignment]
            if not -math.inf < black < white < math.inf:
                raise ValueError("black must be below white")
        if self.predict_refusal() is None and not is_size(self.preprocess.pad_to):
            raise ValueError("the padding is out of bounds")

    def description(self) -> str:
        """Such as "DPSNet on resnet18.tv_in1k". A general model such as EncoderDecoder goes by its head."""
        backbone = self.model.get("backbone")
        if not isinstance(backbone, dict):
            return f"a model of {self.task.name}"
        kind, head = unscoped_type(self.model), self.model.get("decode_head") or self.model.get("panoptic_head")
        if isinstance(head, dict):
            head_name = unscoped_type(head).removesuffix("Head")
            if head_name not in kind and kind not in head_name:
                kind = unscoped_type(head)
        return f"{kind} on {backbone.get('model_name') or unscoped_type(backbone)}"

    # Predicting

    def predict_refusal(self) -> str | None:
        """Why `predict`, `explain` and `export` refuse this model, or None if they take it."""
        if self.unrepeatable:
            return f"predicting cannot repeat {', '.join(self.unrepeatable)}, which this model is tested with"
        if self.size is None:
            return f"this model's test pipeline has neither {self.task.resize_step} nor Resize, which predicting needs"
        return None

    def refuse_if_unrepeatable(self, name: str) -> None:
        if refusal := self.predict_refusal():
            remedy = f"`mmcamo test` runs it, and so does {self.task.scope}.apis with the config.py beside it."
            raise UserError(f"{name}: {refusal}", remedy)

    @property
    def preprocess(self) -> PreprocessSpec:
        assert self.size is not None, "refuse_if_unrepeatable comes first"
        steps = self.photo_steps or []
        resize_step = next(map(unscoped_type, nodes_of_type(steps, *OUR_RESIZES)), self.task.resize_step)
        preprocess = self.task.preprocess_spec(self.model, self.size)
        return replace(preprocess, resize_step=resize_step, stock_resize=StockResize.from_steps(steps))

    def prepare(self, photo: np.ndarray) -> Prepared:
        """(H, W, 3) RGB bytes -> the network's inputs."""
        return self.task.prepare(photo, self.preprocess)

    # Testing

    def test_pipeline(self, configured: list[Step], size: int | None = None) -> tuple[list[Step], str | None]:
        """A config's test pipeline, made to treat photos as this model's own did, and a note if it cannot be.

        Where the config only resizes, the model's steps take that step's place. Where it does more, what the user wrote
        is kept. `size` overrides the model's.
        """
        pipeline, note = copy.deepcopy(list(configured)), None
        own, given = copy.deepcopy(self.photo_steps), photo_steps(pipeline)
        if own is not None and _apart_from_size(own) != _apart_from_size(given):
            if self.size and len(given) == 1 and unscoped_type(given[0]) in OUR_RESIZES:
                self._vet_steps(own)
                pipeline = with_photo_steps(pipeline, own)
                note = f"photos go through the model's own steps ({names_of(own)}), which the config lacks"
            else:
                note = f"photos go through the config's steps ({names_of(given)}), not the model's ({names_of(own)})"
        if size or self.size:
            for resize in nodes_of_type(pipeline, *OUR_RESIZES)[:1]:
                resize["size"] = size or self.size
        for reader in nodes_of_type(pipeline, "LoadPhoto"):
            if reader.get("size") and (size or self.size):
                reader["size"] = size or self.size
            if self.value_range and not reader.get("value_range"):
                reader["value_range"] = self.value_range
        return pipeline, note

    def _vet_steps(self, steps: list[Step]) -> None:
        try:
            vet(steps, self.task, PIPELINE_STEPS)
        except UnsafePart as part:
            problem = f"the model is tested through {names_of(steps)}, and these steps name {part}"
            raise UserError(problem, "Test it with the config that it was trained with.") from None


def _storable_model(configured: dict[str, Any], task: Task) -> dict[str, Any]:
    model = plain(configured)
    _drop_initial_weights(model)
    try:
        vet(model, task)
    except UnknownPart as part:
        remedy = 'Check its spelling. For a part of your own, add custom_imports = dict(imports=["my_module"]).'
        raise UserError(f"the config's model names {part}", remedy) from None
    except UnsafePart as part:
        remedy = f"Put initial weights in `pretrained` or `init_cfg`, or train it with {task.scope}'s own script."
        raise UserError(f"the config's model names {part}, and a model file may not", remedy) from None
    return model


def _drop_initial_weights(model: dict[str, Any]) -> None:
    """A saved model has all its weights, so it needs no recipe for the first ones."""
    turn_off_downloads(model)
    for node in nodes(model):
        if "init_cfg" in node:
            node["init_cfg"] = None


def _apart_from_size(steps: list[Step]) -> list[Any]:
    return [unscoped_type(step) if unscoped_type(step) in OUR_RESIZES else plain(step) for step in steps]


def _versions(task: Task) -> dict[str, str]:
    libraries = ("mmcamo", "torch", "timm", "mmengine", "mmcv", task.scope)
    return {name: str(import_module(name).__version__) for name in libraries}
