"""All that differs between finding masks and finding instances.

OpenMMLab and PyTorch are imported only inside the methods that need them, so that a compiled model starts at once.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mmcamo.stack.config_tree import nodes, unscoped_type
from mmcamo.support.errors import UserError
from mmcamo.tasks.preprocessing import Prepared, PreprocessSpec, normalise_and_pad

if TYPE_CHECKING:
    from mmengine import Config
    from torch import nn

    from mmcamo.data.sets import ImageSet, Sample

ModelConfig = dict[str, Any]  # the `model` of a config
Outputs = Sequence[np.ndarray]  # a network's, in the order of `Task.output_names`


class Prediction(NamedTuple):
    """What a model found, at the photo's size. A task fills `probabilities` or the other two."""

    probabilities: np.ndarray | None = None  # (H, W)
    instances: Iterable[tuple[float, int, np.ndarray]] = ()  # score, class index and mask, made one at a time
    best_confidence: float = 0.0  # the highest class probability, even if that instance fell below the threshold


class Agreement(NamedTuple):
    close_enough: bool
    measure: str


class Task(ABC):
    name: str
    scope: str  # the OpenMMLab library that builds its models
    package: str  # ours, which registers its parts with that library
    dataset_type: str
    metric_type: str
    preprocessor_type: str
    resize_step: str  # the pipeline step that `resize` repeats
    resize_in_words: str  # for programs that run an exported file themselves
    needs_instances: bool  # of the labels
    gives_probabilities: bool
    fixed_input_shape: bool  # whether every photo reaches the network in one shape
    output_names: tuple[str, ...]

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def __deepcopy__(self, memo: dict[int, Any]) -> "Task":
        return self  # there is one of each, so that specs compare equal

    # Training and testing

    def register(self) -> None:
        import_module(self.package)

    def build(self, model: ModelConfig) -> Any:
        """Build under the task's own scope, whichever one the process is in."""
        from mmengine import ConfigDict
        from mmengine.registry import DefaultScope

        self.register()
        registry = import_module(f"{self.scope}.registry").MODELS
        with DefaultScope.overwrite_default_scope(self.scope):
            return registry.build(ConfigDict(copy.deepcopy(model)))

    @abstractmethod
    def class_names(self, train_sets: list["ImageSet"]) -> list[str]:
        """What a model that is trained on these sets finds."""

    @abstractmethod
    def fit_to_data(self, model: ModelConfig, classes: list[str], samples: list["Sample"]) -> None:
        """Set, in place, whatever in the model depends on the training data."""

    @abstractmethod
    def check_model(self, model: ModelConfig) -> None:
        """Refuse parts that would build but cannot work together."""

    def add_tta(self, config: "Config") -> None:
        """Turn test-time augmentation on, in place."""
        if "tta_model" not in config or "tta_pipeline" not in config:
            raise UserError("this config has no test-time augmentation", "Give it a tta_model and a tta_pipeline.")
        for dataset in nodes(config.test_dataloader):
            if "pipeline" in dataset:
                dataset["pipeline"] = config.tta_pipeline
        config.model = {**config.tta_model, "module": config.model}

    @abstractmethod
    def dataset_meta(self, classes: list[str]) -> dict[str, Any]:
        """Class names and colours, as OpenMMLab's tools want them in a checkpoint."""

    @abstractmethod
    def stock_output_settings(self, out: Path) -> dict[str, str]:
        """What makes the library's own metric save its predictions in `out`."""

    def summary(self, model: "nn.Module") -> list[str]:
        """Facts about a built model that are worth printing, such as "2 classes"."""
        return []

    # Predicting

    def unrepeatable_settings(self, model: ModelConfig, size: int) -> list[str]:
        """What the model does to a photo in testing that `prepare`, `network` and `postprocess` do not."""
        preprocessor = model.get("data_preprocessor") or {"type": self.preprocessor_type}
        if unscoped_type(preprocessor) != self.preprocessor_type:
            return [f"the data preprocessor {unscoped_type(preprocessor)}"]
        return []

    def preprocess_spec(self, model: ModelConfig, size: int) -> PreprocessSpec:
        preprocessor = model.get("data_preprocessor") or {}
        # Pipelines hand over BGR, and either setting swaps the channels.
        swaps = preprocessor.get("bgr_to_rgb") or preprocessor.get("rgb_to_bgr")
        mean, std = preprocessor.get("mean"), preprocessor.get("std")
        if mean is None:
            mean, std = 0, 1
        return PreprocessSpec(size, "RGB" if swaps else "BGR", _for_each_channel(mean), _for_each_channel(std))

    def prepare(self, photo: np.ndarray, preprocess: PreprocessSpec) -> Prepared:
        """(H, W, 3) RGB bytes -> the network's inputs."""
        return normalise_and_pad(self.resize(photo, preprocess.size), preprocess)

    @abstractmethod
    def resize(self, photo: np.ndarray, size: int) -> np.ndarray: ...

    @abstractmethod
    def network(self, model: Any, preprocess: PreprocessSpec) -> "nn.Module":
        """The built model as a function from tensors to tensors."""

    @abstractmethod
    def postprocess(
        self,
        outputs: Outputs,
        prepared: Prepared,
        photo_shape: tuple[int, int],
        preprocess: PreprocessSpec,
        threshold: float,
    ) -> Prediction:
        """One photo's outputs, without a batch axis -> what was found."""

    # Exporting

    def for_export(self, network: "nn.Module") -> tuple["nn.Module", tuple[str, ...]]:
        """The network that an exported file holds, and the names of its outputs. They include `output_names`."""
        return network, self.output_names

    @abstractmethod
    def free_axes(self, input_names: Sequence[str]) -> dict[str, dict[int, str]]:
        """For each input and output of an exported file, the axes that may have any length, and their names."""

    @abstractmethod
    def compare(self, pairs: Sequence[tuple[Outputs, Outputs]]) -> Agreement:
        """Whether two runners of one network gave the same results on each batch."""


def _for_each_channel(values: Any) -> list[float]:
    return np.broadcast_to(np.asarray(values, float), 3).tolist()
