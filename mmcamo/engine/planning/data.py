"""Which photos each dataset of a config stands for."""

import copy
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from mmengine import Config
from mmengine.registry import DATASETS

from mmcamo.data.options import DatasetOptions, ValueRange
from mmcamo.data.selection import (
    Selection,
    samples_of,
    select_for_testing,
    select_for_training,
    shared_range,
    trained_on_among,
)
from mmcamo.data.sets import ImageSet, image_hash
from mmcamo.engine.planning.configs import Node, registered_class
from mmcamo.engine.planning.options import Options
from mmcamo.loading import SetsDataset
from mmcamo.support.errors import UserError, counted
from mmcamo.support.parallel import in_threads
from mmcamo.survey.negatives import marked_no
from mmcamo.tasks import Task

LOADERS = ("train_dataloader", "val_dataloader", "test_dataloader")
_DEFAULT_ROOT = "data"


def inner_datasets(node: Node | None) -> list[Node]:
    """The datasets inside a loader's config, through any wrappers such as RepeatDataset and ConcatDataset."""
    if not node:
        return []
    inside = [node["dataset"]] if isinstance(node.get("dataset"), dict) else node.get("datasets")
    if not inside:
        return [node]
    return [dataset for each in inside for dataset in inner_datasets(each)]


def our_datasets(node: Node | None, task: Task) -> list[Node]:
    """Those of the inner datasets that find their own photos: ours, and users' subclasses of them."""
    return [
        dataset
        for dataset in inner_datasets(node)
        if issubclass(registered_class(dataset, task.scope, DATASETS) or object, SetsDataset)
    ]


@dataclass(frozen=True)
class Source:
    """What one of our datasets reads."""

    root: Path
    options: DatasetOptions
    split: str

    @classmethod
    def of(cls, dataset: Node) -> "Source":
        root = Path(dataset.get("data_root") or _DEFAULT_ROOT)
        split = dataset.get("split", "train")
        if split not in ("train", "val", "test"):
            raise UserError(f"a dataset's split cannot be {split!r}", 'Give "train", "val" or "test".')
        return cls(root, DatasetOptions.from_mapping(dataset), split)


def point_at_data(config: Config, task: Task, options: Options) -> None:
    """Write --data and the dataset options into each of our datasets."""
    given = options.dataset_options.given()
    if options.data:
        given["data_root"] = str(options.data)
    by_loader = {loader: our_datasets(config.get(loader), task) for loader in LOADERS}
    if given and not any(by_loader.values()):
        problem = "--data and the options for reading it need a config with one of our datasets"
        raise UserError(problem, "Set this one's paths with --cfg-options.")
    for loader, datasets in by_loader.items():
        roots = sorted({str(Source.of(dataset).root) for dataset in datasets})
        if options.data and len(roots) > 1:
            problem = f"--data names one folder, but {loader} joins {' and '.join(roots)}"
            raise UserError(problem, "Leave --data out, and name the folders in the config.")
        for dataset in datasets:
            dataset.update(given)

    # Training and validation divide one folder between them, so they must read it and hold photos out alike.
    for training in by_loader["train_dataloader"]:
        for validation in by_loader["val_dataloader"]:
            trained, validated = Source.of(training), Source.of(validation)
            if trained.root == validated.root:
                validation.update(validated.options.over(trained.options).given())
                for key in ("val_share", "val_seed"):
                    if key in validation:
                        training[key] = validation[key]


@dataclass
class RunData:
    """The photos of a run. They are found and checked once, before anything is built."""

    sets: dict[Source, list[ImageSet]] = field(default_factory=dict)
    train: list[ImageSet] = field(default_factory=list)
    val: list[ImageSet] = field(default_factory=list)
    test: list[ImageSet] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    value_range: ValueRange | None = None  # the training photos' rule for deep photos

    def with_sets(self, node: Node, task: Task) -> Node:
        """A copy of a loader's or a dataset's config, whose datasets need not search again."""
        node = copy.deepcopy(node)
        for dataset in our_datasets(node, task):
            dataset["sets"] = self.sets.get(Source.of(dataset))
        return node

    def files(self) -> list[Path]:
        """Every photo and label file."""
        return [path for image_set in (*self.train, *self.val, *self.test) for path in image_set.files()]


def fingerprints(sets: list[ImageSet]) -> set[str]:
    return set(in_threads(image_hash, samples_of(sets)))


def find_training_data(config: Config, task: Task) -> RunData:
    finder, data = _Finder(config, task), RunData()
    for source in _sources(config.train_dataloader, task):
        data.sets[source] = finder.find(source)
        data.train += data.sets[source]
        data.test += [each for each in finder.tested_later(source) if each not in data.test]
    data.value_range = shared_range(data.train)

    trained_on = fingerprints(data.train)
    trained_roots = {source.root for source in data.sets}
    for source in _sources(config.get("val_dataloader"), task):
        # Our base configs validate on data/, which need not exist for a config that names only its training folder.
        if source.root == Path(_DEFAULT_ROOT) and source.root not in trained_roots and not source.root.exists():
            finder.notes.append(f"there is no validation: val_dataloader reads {source.root}/, which does not exist")
            data.sets[source] = []
        else:
            data.sets[source] = finder.find(source, trained_on)
        data.val += data.sets[source]
    data.notes = list(dict.fromkeys(finder.notes))
    return data


def find_test_data(config: Config, task: Task, trained_on: Collection[str] | None) -> RunData:
    """`trained_on` holds the fingerprints of the model's training photos, or is None if they are unknown."""
    finder, data = _Finder(config, task), RunData()
    for source in _sources(config.test_dataloader, task):
        data.sets[source] = finder.find(source, trained_on)
        if not data.sets[source]:
            raise UserError(f"{source.root} has no {source.split} set", "Change test_dataloader's split.")
        data.test += data.sets[source]
    data.notes = list(dict.fromkeys(finder.notes))
    return data


def _sources(loader: Node | None, task: Task) -> list[Source]:
    return list(dict.fromkeys(Source.of(dataset) for dataset in our_datasets(loader, task)))


class _Finder:
    """Reads each folder once, however many datasets name it, and gathers the notes."""

    def __init__(self, config: Config, task: Task) -> None:
        datasets = [dataset for loader in LOADERS for dataset in our_datasets(config.get(loader), task)]
        classes = [registered_class(dataset, task.scope, DATASETS) for dataset in datasets]
        self.instances = any(getattr(each, "instances", False) for each in classes)
        self.notes: list[str] = []
        self.selections: dict[Source, Selection] = {}

    def find(self, source: Source, trained_on: Collection[str] | None = None) -> list[ImageSet]:
        if source.split == "test":
            selection = select_for_testing(source.root, source.options, self.instances, trained_on)
            self.notes += selection.raise_on_problems().notes
            return selection.test
        folder = replace(source, split="train")
        if folder not in self.selections:
            self.selections[folder] = select_for_training(source.root, source.options, self.instances, marked_no)
            self.notes += self.selections[folder].raise_on_problems().notes
        sets: list[ImageSet] = getattr(self.selections[folder], source.split)
        for image_set in sets:
            if seen := trained_on_among(image_set, trained_on):
                photos = counted(len(image_set.samples), "scored photo")
                self.notes.append(f"the model is trained on {len(seen)} of the {photos} of {image_set.name}")
        return sets

    def tested_later(self, source: Source) -> list[ImageSet]:
        """The test sets that lie beside a training set, and were checked with it."""
        selection = self.selections.get(replace(source, split="train"))
        return selection.test if selection else []
