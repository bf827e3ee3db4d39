"""List the saved predictions under a folder: folders of maps, files of COCO results, and `predict`'s folders."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmcamo.data.discovery.file_names import Named, match_files
from mmcamo.data.images.photos import plain_name
from mmcamo.data.listing import is_picture, list_files, name_of
from mmcamo.data.marks import cell_text, read_table
from mmcamo.data.sets import ImageSet, Sample
from mmcamo.scoring.saved.coco_results import NotResults, ResultFile
from mmcamo.scoring.saved.written import SavedMap
from mmcamo.support.errors import UserError
from mmcamo.support.outputs import Records

_NO_MAPS = ("comparisons", "training run", "scores", "figures", "explanations")  # kinds of output


@dataclass
class MapFolder:
    path: Path
    files: Named  # by their paths below it

    def __len__(self) -> int:
        return len(self.files)

    def match(self, samples: list[Sample]) -> Named:
        return match_files(samples, self.files)


class SurveyMaps:
    """The maps that `predict` lists in its results.json. Any others in its folder are an earlier run's."""

    def __init__(self, results: ResultFile) -> None:
        self.path, self.results = results.path.parent, results
        images = results.images or {}
        # Release 0.1.0 named the outputs in its table only.
        in_table = {} if all(image.output for image in images.values()) else _outputs_in_table(self.path)
        self.outputs = {key: image.output or in_table.get(image.file_name, "") for key, image in images.items()}

    def __len__(self) -> int:
        return len(self.outputs)

    def match(self, samples: list[Sample]) -> Named:
        matched = self.results.match(samples)
        return {name: [self._picture("maps", self.outputs[key]) for key in ids] for name, ids in matched.items()}

    def holds_maps(self) -> bool:
        if self.results.task:
            return self.results.task == "masks"
        # Release 0.1.0 did not say, and left DPS-Net's maps in place when DCNet predicted into the same folder.
        return (self.path / "maps").is_dir() and all(map(self._mask_is_cut_from_map, self.outputs.values()))

    def _mask_is_cut_from_map(self, output: str) -> bool:
        map_file, mask_file = self._picture("maps", output), self._picture("masks", output)
        if not map_file.is_file() or not mask_file.is_file():
            return map_file.is_file()
        if mask_file.stat().st_mtime <= map_file.stat().st_mtime:  # one run writes them in this order
            return True
        grey, mask = SavedMap(map_file).read()[0], SavedMap(mask_file).read()[1]
        return grey.shape == mask.shape and bool(np.max(grey[~mask], initial=0) <= np.min(grey[mask], initial=255))

    def _picture(self, folder: str, output: str) -> Path:
        return self.path / folder / f"{output}.png"


Source = MapFolder | SurveyMaps | ResultFile


def _outputs_in_table(folder: Path) -> dict[str, str]:
    path = folder / "results.csv"
    if not path.is_file():
        remedy = f"Predict again, or name {folder / 'maps'} to pair the maps by their names."
        raise UserError(f"without {path}, nothing tells which map is which photo's", remedy)
    return {cell_text(row["file"]): cell_text(row["output"]) for row in read_table(path, ("file", "output"))[1]}


class SavedPredictions:
    """All that lies under `root`."""

    def __init__(self, root: Path) -> None:
        if not root.exists():
            raise UserError(f"there are no predictions at {root}", "Name a folder of maps or a COCO results file.")
        self.root = root
        files = [root] if root.is_file() else list(list_files(root, skip_outputs=False))
        self._surveys = [survey for path in files if path != root and (survey := _survey_of(path)) is not None]
        folders = {survey.path for survey in self._surveys}
        self._survey_maps = [survey for survey in self._surveys if survey.holds_maps()]
        # A work folder also holds mmengine's logs, and pictures of ours that are no maps.
        loose = [path for path in files if folders.isdisjoint(path.parents) and path.parent.name != "vis_data"]
        records = Records()
        pictures = [path for path in loose if is_picture(path) and path != root]
        self._pictures = [path for path in pictures if all(each.kind not in _NO_MAPS for each in records.written(path))]
        self._json_files = [path for path in loose if path == root or path.suffix.lower() == ".json"]

    @property
    def has_maps(self) -> bool:
        return bool(self._pictures or self._survey_maps)

    def maps(self, sets: list[ImageSet]) -> list[Source]:
        nested = [found for found in sets if any("/" in sample.name for sample in found.samples)]
        return [*self._survey_maps, *_map_folders(self.root, self._pictures, nested)]

    def survey_results(self) -> list[ResultFile]:
        return [survey.results for survey in self._surveys if survey not in self._survey_maps]

    def results(self) -> list[Source]:
        sources: list[Source] = [*self.survey_results()]
        for path in self._json_files:
            try:
                sources.append(ResultFile(path))
            except NotResults:
                if path == self.root:
                    raise
        return sources


def _survey_of(path: Path) -> SurveyMaps | None:
    """The survey whose results.json this is, if it is one."""
    if path.name != "results.json" or not (path.parent / "masks").is_dir():
        return None
    try:
        results = ResultFile(path)
    except NotResults:
        return None
    return None if results.images is None else SurveyMaps(results)


def _named(folder: Path, pictures: list[Path]) -> Named:
    files = defaultdict(list)
    for path in pictures:
        files[name_of(path.relative_to(folder))].append(path)
    return dict(files)


def _map_folders(folder: Path, pictures: list[Path], nested: list[ImageSet]) -> Iterator[MapFolder]:
    """A subfolder is a source of its own, unless it is part of the names of a set in `nested`."""
    below = defaultdict(list)  # "" holds the folder's own pictures
    for path in pictures:
        below[_subfolder(folder, path)].append(path)
    together = {""}
    for found in nested:
        together |= _subfolders_in_names(folder, below, found)
    if own := [path for name in sorted(together) for path in below.get(name, [])]:
        yield MapFolder(folder, _named(folder, own))
    for name in sorted(below.keys() - together):
        yield from _map_folders(folder / name, below[name], nested)


def _folded(name: str) -> str:
    return plain_name(name).casefold()


def _subfolder(folder: Path, path: Path) -> str:
    return path.parts[len(folder.parts)] if path.parent != folder else ""


def _subfolders_in_names(folder: Path, below: dict[str, list[Path]], found: ImageSet) -> set[str]:
    matched = match_files(found.samples, _named(folder, [path for paths in below.values() for path in paths]))
    places = [{_subfolder(folder, path) for path in paths} for paths in matched.values()]
    if any(len(each) > 1 for each in places):  # one image in two subfolders: they are methods
        return set()
    subfolders = set().union(*places)
    # Subfolders that the truth knows nothing of are methods too, even if each has other images.
    known = {part for sample in found.samples for part in sample.name.split("/")[:-1]}
    known.update(part for sample in found.samples if sample.image for part in sample.image.parent.parts)
    if not {_folded(name) for name in subfolders if name} <= set(map(_folded, known)):
        return set()
    if len(subfolders) != 1 or "" in subfolders:
        return subfolders
    (name,) = subfolders
    names_begin_further_down = len(match_files(found.samples, _named(folder / name, below[name]))) >= len(matched)
    return set() if names_begin_further_down else subfolders
