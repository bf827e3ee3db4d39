"""List the saved predictions under a folder: folders of maps, files of COCO results, and `predict`'s folders."""

from pathlib import Path

import numpy as np

from mmcamo.data.listing import is_picture, list_files
from mmcamo.data.sets import ImageSet
from mmcamo.data.spreadsheets import cell_text, read_table
from mmcamo.scoring.saved.coco_results import NotResults, ResultFile
from mmcamo.scoring.saved.written import SavedMap
from mmcamo.support.errors import UserError
from mmcamo.support.outputs import Records

_NO_MAPS = ("comparisons", "training run", "scores", "figures", "explanations")  # kinds of output


class MapFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.files: list[Path] = []

    def __len__(self) -> int:
        return len(self.files)


class SurveyMaps:
    """The maps that `predict` lists in its results.json. Any others in its folder are an earlier run's."""

    def __init__(self, results: ResultFile) -> None:
        self.path, self.results = results.path.parent, results
        images = results.images or {}
        # A survey of release 0.1.0 names the outputs in its table only.
        in_table = {} if all(image.output for image in images.values()) else _outputs_in_table(self.path)
        self.outputs = {key: image.output or in_table.get(image.file_name, "") for key, image in images.items()}

    def __len__(self) -> int:
        return len(self.outputs)

    def match(self, images: ImageSet) -> dict[str, list[Path]]:
        matched = self.results.match(images)
        return {name: [self._picture("maps", self.outputs[key]) for key in ids] for name, ids in matched.items()}

    def holds_maps(self) -> bool:
        if self.results.task:
            return self.results.task == "masks"
        # A survey of release 0.1.0 does not say, and keeps DPS-Net's maps after DCNet has predicted into it.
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
        self.survey_maps = [survey for survey in self._surveys if survey.holds_maps()]
        # A work folder also holds mmengine's logs, and pictures of ours that are no maps.
        loose = [path for path in files if folders.isdisjoint(path.parents) and path.parent.name != "vis_data"]
        records = Records()
        pictures = [path for path in loose if is_picture(path) and path != root]
        self.pictures = [path for path in pictures if all(each.kind not in _NO_MAPS for each in records.written(path))]
        self._json_files = [path for path in loose if path == root or path.suffix.lower() == ".json"]

    def survey_results(self) -> list[ResultFile]:
        return [survey.results for survey in self._surveys if survey not in self.survey_maps]

    def results(self) -> list[ResultFile]:
        sources = self.survey_results()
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
