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
    base_config: str  # in configs/: its dataset, pipelines and metric
    metric_type: str
    main_score: str  # what `save_best="auto"` goes by
    preprocessor_type: str
    resize_step: str  # the one in `base_config`
    output_names: tuple[str, ...]
    map_outputs: tuple[str, ...]  # those of an exported file whose height and width follow its input's

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def __deepcopy__(self, memo: dict[int, Any]) -> "Task":
        return self  # there is one of each, so that specs compare equal

    # Training and testing

    def register(self) -> None:
        import_module(self.package)

    def _models(self) -> Any:
        self.register()
        return import_module(f"{self.scope}.registry").MODELS

    def build(self, model: ModelConfig) -> Any:
        """Build under the task's own scope, whichever one the process is in."""
        from mmengine import ConfigDict
        from mmengine.registry import DefaultScope

        registry = self._models()
        with DefaultScope.overwrite_default_scope(self.scope):
            return registry.build(ConfigDict(copy.deepcopy(model)))

    @abstractmethod
    def class_names(self, train_sets: list["ImageSet"]) -> list[str]:
        """What a model that is trained on these sets finds."""

    @abstractmethod
    def stock_class_names(self, dataset_classes: Sequence[str]) -> list[str]:
        """The same for a dataset of mmseg's or mmdet's own, which names these classes."""

    def fit_to_data(self, model: ModelConfig, classes: list[str], samples: list["Sample"]) -> None:
        """Set, in place, whatever in the model depends on the training data."""
        return

    def dataset_settings(self, classes: list[str]) -> dict[str, Any]:
        """What our dataset must be told about the model's classes."""
        return {}

    def class_notes(self, classes: list[str], test_set: "ImageSet") -> list[str]:
        """How the model's classes are matched to those of a test set, where that needs saying."""
        return []

    def check_stock_labels(self, dataset: Any, model: ModelConfig) -> None:
        """Refuse a built dataset of mmseg's or mmdet's own, if its labels would teach this model nothing."""
        return

    @abstractmethod
    def check_model(self, model: Any) -> None:
        """Refuse a built model whose parts cannot work together."""

    def add_tta(self, config: "Config") -> None:
        """Turn test-time augmentation on, in place. A model that has its own says so in `tta_test_cfg`."""
        if settings := getattr(self._models().get(config.model["type"]), "tta_test_cfg", None):
            config.model["test_cfg"] = {**(config.model.get("test_cfg") or {}), **settings}
            return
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
    def prediction_files(self, out: Path, test_set: "ImageSet") -> list[Path]:
        """The files that our metric saves in `out`."""

    @abstractmethod
    def stock_output_settings(self, out: Path) -> dict[str, str]:
        """What makes the library's own metric save its predictions in `out`."""

    def summary(self, model: "nn.Module") -> list[str]:
        """Facts about a built model that are worth printing, such as "2 classes"."""
        return []

    # Predicting

    def require_probabilities(self, feature: str) -> None:
        """Refuse `feature`, such as "--tile", unless `postprocess` gives a map of probabilities."""
        raise UserError(f"{feature} needs a model of masks, and this one finds {self.name}", "Use one like camo-base.")

    def unrepeatable_settings(self, model: ModelConfig, size: int | None) -> list[str]:
        """What the model does to a photo in testing that `prepare`, `network` and `postprocess` do not.

        `size` is that of our resize step, or None after a stock Resize.
        """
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
        return normalise_and_pad(preprocess.resize(photo), preprocess)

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
        """One photo's outputs, without a batch axis -> its prediction."""

    # Exporting

    def for_export(self, network: "nn.Module") -> tuple["nn.Module", tuple[str, ...]]:
        """The network that an exported file holds, and the names of its outputs. They include `output_names`."""
        return network, self.output_names

    @abstractmethod
    def compare(self, pairs: Sequence[tuple[Outputs, Outputs]]) -> Agreement:
        """Whether two runtimes of one network gave the same results on each batch."""

    @abstractmethod
    def object_logits(self, outputs: Outputs) -> np.ndarray:
        """A batch's outputs as maps of where objects are, by which results in two precisions are compared."""


def _for_each_channel(values: Any) -> list[float]:
    return np.broadcast_to(np.asarray(values, float), 3).tolist()


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """In place, since a large photo's map takes hundreds of megabytes."""
    with np.errstate(over="ignore"):  # an infinite power gives the right 0
        powers = np.exp(np.negative(logits, out=logits), out=logits)
    powers += 1
    return np.reciprocal(powers, out=powers)
