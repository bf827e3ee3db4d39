"""Which photos a model has learnt from, so that testing never passes one of them off as unseen."""

from dataclasses import dataclass
from pathlib import Path

from mmengine.registry import DATASETS

from mmcamo.data.fingerprints import file_hash, pixel_hash
from mmcamo.engine.planning.configs import Node, build_part
from mmcamo.engine.planning.data import RunData, fingerprints, inner_datasets, our_datasets
from mmcamo.model.file import SavedModel
from mmcamo.model.spec import ModelSpec
from mmcamo.stack.config_tree import unscoped_type
from mmcamo.support.errors import UserError
from mmcamo.support.parallel import in_threads
from mmcamo.tasks import Task

UNKNOWN_KEY = "also trained on"  # in a spec's `training`


@dataclass(frozen=True)
class PhotosSeen:
    known: set[str]  # fingerprints
    unknown: list[str]  # any others, in words

    @property
    def trained_on(self) -> list[str] | None:
        """For a spec, where None means unknown."""
        return sorted(self.known) or None

    def __add__(self, other: "PhotosSeen") -> "PhotosSeen":
        return PhotosSeen(self.known | other.known, list(dict.fromkeys(self.unknown + other.unknown)))


def photos_of_loader(loader: Node, task: Task, data: RunData) -> PhotosSeen:
    seen = PhotosSeen(fingerprints(data.train), [])
    for dataset in _stock_datasets(loader, task):
        photos = _stock_photos(dataset, task)
        if photos is None:
            seen += PhotosSeen(set(), [f"the photos of a {unscoped_type(dataset)}"])
        else:
            seen += PhotosSeen(set(photos.values()), [])
    return seen


def photos_of_start(start: SavedModel | None, url: str | None) -> PhotosSeen:
    """Those of the model that a run starts from or resumes."""
    if start is None:
        return PhotosSeen(set(), [f"the photos of {Path(url).name}"] if url else [])
    if start.spec is None or start.spec.trained_on is None:
        return PhotosSeen(set(), [f"the photos of {Path(start.name).name}"])
    return PhotosSeen(set(start.spec.trained_on), _unknown_photos(start.spec))


def notes_for_testing(loader: Node, task: Task, spec: ModelSpec | None) -> list[str]:
    """On stock datasets, and on training photos that a spec could not list. Our datasets make their own notes."""
    stock_datasets = _stock_datasets(loader, task)
    if spec is None or spec.trained_on is None:
        unknown = "it is not known what the model was trained on, so it may have seen these images"
        return [unknown] if stock_datasets else []
    notes = [f"the model was also trained on {each}, which may be among these" for each in _unknown_photos(spec)]
    trained_on = set(spec.trained_on)
    for dataset in stock_datasets:
        name, photos = unscoped_type(dataset), _stock_photos(dataset, task)
        if photos is None:
            notes.append(f"it is not known whether the model was trained on the images of this {name}")
        elif seen := sum(pixels in trained_on or file_hash(path) in trained_on for path, pixels in photos.items()):
            notes.append(f"the model was trained on {seen} of the {len(photos)} images of this {name}")
    return notes


def _unknown_photos(spec: ModelSpec) -> list[str]:
    stored = spec.training.get(UNKNOWN_KEY)
    return [str(each) for each in stored] if isinstance(stored, list) else []


def _stock_datasets(loader: Node, task: Task) -> list[Node]:
    ours = our_datasets(loader, task)
    return [dataset for dataset in inner_datasets(loader) if dataset not in ours]


def _stock_photos(node: Node, task: Task) -> dict[Path, str] | None:
    """Each photo's fingerprint, or None unless the dataset lists local files that we can read."""
    dataset = build_part(node, task.scope, DATASETS)
    if not hasattr(dataset, "get_data_info"):
        return None
    names = [dataset.get_data_info(index).get("img_path") for index in range(len(dataset))]
    if not all(isinstance(name, str | Path) for name in names):
        return None
    paths = list(dict.fromkeys(map(Path, names)))
    try:
        return dict(zip(paths, in_threads(pixel_hash, paths), strict=True))
    except UserError:
        return None
