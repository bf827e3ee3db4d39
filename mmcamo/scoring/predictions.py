"""Find saved predictions, and the set that each folder or file of them is for."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from mmcamo.data.listing import is_picture, list_files, name_of
from mmcamo.data.pairing import Named, match_names
from mmcamo.data.sets import ImageSet, benchmark_named
from mmcamo.errors import UserError, first_few


class Predictions(NamedTuple):
    method: str
    truth: ImageSet
    source: Path
    maps: Named | None  # None for a file of COCO results


def find_predictions(root: Path, sets: list[ImageSet], notes: list[str]) -> list[Predictions]:
    """`root` is one folder or file of predictions, or holds them as `<set>`, `<method>` or `<method>/<set>`."""
    if not root.exists():
        raise UserError(f"there are no predictions at {root}", "Name a folder of maps or a COCO results file.")
    sources: list[tuple[Path, Named | None]]
    if (root / "results.json").is_file() and (root / "masks").is_dir():  # written by `mmcamo predict`
        sources = (
            [(root / "maps", _maps(root / "maps"))] if (root / "maps").is_dir() else [(root / "results.json", None)]
        )
    elif root.is_file():
        sources = [(root, None)]
    else:
        nested = {sample.name for found in sets for sample in found.samples if "/" in sample.name}
        sources = [*_map_folders(root, nested)] or [(path, None) for path in _result_files(root)]

    placed = []
    for source, maps in sources:
        parts = source.relative_to(root).parts if source != root else ()
        parts = parts if maps is not None or not parts else (*parts[:-1], source.stem)
        if truth := _set_for(parts or (source.stem,), maps, sets, source):
            placed.append((parts, truth, source, maps))
        else:
            notes.append(f"{source} is not scored: no set of masks has its name or its images")
    if not placed:
        names = first_few([f"{found.name} ({found.samples[0].name}, …)" for found in sets if found.samples])
        raise UserError(
            f"nothing in {root} has the name of a mask in {names}", "Name each map as its mask or its photo."
        )

    one_method = all(len(parts) <= 1 for parts, *_ in placed) and len({id(each[1]) for each in placed}) == len(placed)
    found: dict[tuple[str, int], Predictions] = {}
    for parts, truth, source, maps in placed:
        own = [part for part in parts if not _names(part, truth)][: max(len(parts) - 1, 1)]
        method = root.resolve().name.removesuffix(".json") if one_method or not own else "/".join(own)
        if (method, id(truth)) in found:
            problem = f"both {found[method, id(truth)].source} and {source} fit the set {truth.name}"
            raise UserError(problem, "Lay predictions out as <method>/<set>.")
        found[method, id(truth)] = Predictions(method, truth, source, maps)
    return list(found.values())


def _result_files(root: Path) -> list[Path]:
    return [
        path for path in list_files(root, skip_outputs=False) if path.suffix == ".json" and path.name != "metrics.json"
    ]


def _maps(folder: Path) -> Named:
    maps: Named = defaultdict(list)
    for path in filter(is_picture, list_files(folder, skip_outputs=False)):
        maps[name_of(path.relative_to(folder))].append(path)
    return dict(maps)


def _map_folders(folder: Path, nested_names: set[str]) -> list[tuple[Path, Named | None]]:
    maps = _maps(folder)
    if not nested_names.isdisjoint(maps):
        return [(folder, maps)]
    own = {name: paths for name, paths in maps.items() if "/" not in name}
    below = sorted({paths[0].relative_to(folder).parts[0] for name, paths in maps.items() if "/" in name})
    deeper = [each for name in below for each in _map_folders(folder / name, nested_names)]
    return [(folder, own), *deeper] if own else deeper


def _names(part: str, found: ImageSet) -> bool:
    benchmark = benchmark_named(found.name)
    return part.casefold() == found.name.casefold() or (benchmark is not None and part.upper() == benchmark)


def _set_for(parts: tuple[str, ...], maps: Named | None, sets: list[ImageSet], source: Path) -> ImageSet | None:
    kinds = ("masks", "COCO", "instance masks") if maps else ("COCO", "instance masks", "masks")
    stated = {benchmark_named(part) for part in parts[-1:]} - {None}
    ranked = []
    for found in sets:
        named = any(_names(part, found) for part in parts)
        if not named and stated and benchmark_named(found.name) not in (None, *stated):
            continue
        fit = 1.0
        if maps is not None:
            shared = len(match_names({sample.name for sample in found.samples}, maps))
            fit = shared / (len(found.samples) + len(maps) - shared)
        if fit or named:
            rank = (named, fit, -kinds.index(found.kind), ("train", "val", None, "test").index(found.split))
            ranked.append((rank, found))
    ranked.sort(key=lambda entry: entry[0], reverse=True)
    if len(ranked) > 1 and ranked[0][0] == ranked[1][0] and ranked[0][1].name != ranked[1][1].name:
        problem = f"{source} fits both {ranked[0][1].name} and {ranked[1][1].name}"
        raise UserError(problem, "Name it after its set, or give only that set as the truth.")
    return ranked[0][1] if ranked else None
