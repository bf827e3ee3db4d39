"""Find the sets under a root, whatever its layout."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

from mmcamo.data import words
from mmcamo.data.coco import NotCoco, read_coco
from mmcamo.data.coco_images import locate_images
from mmcamo.data.listing import is_picture, list_files, name_of, shared_start
from mmcamo.data.pairing import Named, doubled_names, match_names, pair, split_one_folder
from mmcamo.data.sets import BENCHMARK_SIZES, ImageSet, Kind, DatasetOptions, Sample, benchmark_named
from mmcamo.errors import UserError

_MASK_KINDS: tuple[Kind, ...] = ("masks", "instance masks")


@dataclass
class Layout:
    root: Path
    sets: list[ImageSet] = field(default_factory=list)
    problems: list[UserError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class _Folder:
    place: words.Place
    files: Named = field(default_factory=lambda: defaultdict(list))

    @property
    def paths(self) -> list[Path]:
        return [path for paths in self.files.values() for path in paths]


def find_sets(root: Path, reading: DatasetOptions, need_images: bool = True) -> Layout:
    """Look at names only; no picture is opened. Without `need_images`, masks alone make a set."""
    if not root.exists():
        raise UserError(
            f"there is no dataset at {root}", "Name its folder with --data; docs/data.md shows the layouts."
        )
    only_file = root if root.is_file() else None
    if only_file:
        root = root.parent.parent if words.role_of(root.parent.name) == "masks" else root.parent
    layout = Layout(root)
    files = list(list_files(root))
    left_out = set() if reading.non_camouflaged else {path for path in files if _is_non_camouflaged(path.name)}
    folders = _group(root, [path for path in files if is_picture(path) and path not in left_out])
    if left_out:
        count = len({path.stem for path in left_out})
        layout.notes.append(
            f"{count} COD10K-NonCAM images are left out, as in the papers (--non-camouflaged adds them)"
        )

    photos = [folder for folder in folders if folder.place.role in ("images", None)]
    json_files = [only_file] if only_file else [path for path in files if path.suffix.lower() == ".json"]
    unreadable = _add_coco_sets(layout, json_files, photos, reading, need_images)
    if not only_file:
        _add_mask_sets(layout, folders, need_images)
        _account_for_the_rest(layout, folders, need_images)
    for path, error in unreadable:
        telling = words.role_of(path.stem) or words.splits_in(path.stem) or "coco" in path.stem.lower()
        if telling or not layout.sets or words.role_of(path.parent.name) == "masks":
            layout.problems.insert(0, error)
        else:
            layout.notes.append(f"not used: {error.problem}")
    return layout


def _is_non_camouflaged(name: str) -> bool:
    return name.lower().startswith("cod10k-noncam-")


def _group(root: Path, pictures: list[Path]) -> list[_Folder]:
    places = {parent: words.place_of(parent.relative_to(root)) for parent in {path.parent for path in pictures}}
    folders: dict[PurePath, _Folder] = {}
    for path in pictures:
        place = places[path.parent]
        folder = folders.setdefault(place.folder, _Folder(place))
        folder.files[name_of(Path(place.subfolder, path.name))].append(path)
    return list(folders.values())


def _add_coco_sets(
    layout: Layout, json_files: list[Path], photos: list[_Folder], reading: DatasetOptions, need_images: bool
) -> list[tuple[Path, UserError]]:
    unreadable = []
    pictures = [path for folder in photos for path in folder.paths]
    for path in json_files:
        try:
            coco = read_coco(path)
        except NotCoco:
            continue
        except UserError as error:
            unreadable.append((path, error))
            continue
        entries = {
            name: entry
            for name, entry in coco.entries.items()
            if reading.non_camouflaged or not _is_non_camouflaged(PurePath(name).name)
        }
        parts = (*path.parent.relative_to(layout.root).parts, path.stem)
        samples, problems = locate_images(path, entries, pictures, layout.root, need_images)
        image_folders = [sample.image.parent.relative_to(layout.root) for sample in samples[:1] if sample.image]
        split = words.split_of(*(part for folder in image_folders for part in folder.parts), *parts)
        if words.splits_in(path.stem) == {"train", "val"} and any(
            words.split_of(other.stem) == "test" for other in json_files
        ):
            split = "train"
        name = _set_name(layout.root, parts[:-1], samples, path.stem)
        problems = coco.problems + problems
        layout.sets.append(ImageSet(name, split, "COCO", path, samples, coco.categories, problems, list(coco.notes)))
    return unreadable


def _add_mask_sets(layout: Layout, folders: list[_Folder], need_images: bool) -> None:
    def add(folder: _Folder, images: Named, masks: Named, kind: Kind, source: PurePath) -> None:
        samples, problems = pair(images, masks, kind, layout.root / source)
        name = _set_name(layout.root, folder.place.folder.parts, samples)
        layout.sets.append(ImageSet(name, folder.place.split, kind, layout.root / source, samples, problems=problems))

    for folder in folders:
        if folder.place.role == "unused":
            continue
        before = len(layout.sets)
        if folder.place.role in ("images", None):
            for kind in _MASK_KINDS:
                if partner := _partner(layout, folder, [other for other in folders if other.place.role == kind]):
                    add(folder, folder.files, partner.files, kind, partner.place.folder)
        if len(layout.sets) == before:
            images, masks = split_one_folder(folder.files)
            if images and 2 * len(match_names(images, masks)) >= min(len(images), 2 * len(masks) or 1):
                add(folder, images, masks, "masks", folder.place.folder)

    owners = Counter(sample.mask for found in layout.sets for sample in found.samples if sample.mask and found.split)
    for found in layout.sets:
        shared = [str(sample.mask) for sample in found.samples if sample.mask and owners[sample.mask] > 1]
        if shared and not words.split_of(*found.source.relative_to(layout.root).parts):
            problem = f"{len(shared)} masks fit images of two splits by name, the first being {shared[0]}"
            found.problems.append(UserError(problem, "Give each split its own folder of masks.", shared))


def _partner(layout: Layout, images: _Folder, candidates: list[_Folder]) -> _Folder | None:
    """The folder of masks that goes with a folder of images. CAMO has one for both splits."""
    unsplit = tuple(word for word in images.place.signature if not words.is_split_word(word))
    ranked = []
    for masks in candidates:
        same = masks.place.signature == images.place.signature
        if same or masks.place.signature == unsplit:
            overlap = bool(match_names(images.files, masks.files))
            nearness = shared_start(images.place.folder.parts, masks.place.folder.parts)
            if overlap or (same and images.place.role and nearness == len(images.place.folder.parts) - 1):
                ranked.append(((overlap, nearness, same), masks))
    ranked.sort(key=lambda entry: entry[0], reverse=True)
    if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
        first, second, photos = (layout.root / folder.place.folder for folder in (ranked[0][1], ranked[1][1], images))
        problem = f"both {first} and {second} could hold the masks of {photos}"
        layout.problems.append(UserError(problem, "Move one of them out of the dataset."))
    return ranked[0][1] if ranked else None


def _account_for_the_rest(layout: Layout, folders: list[_Folder], need_images: bool) -> None:
    used = {path for found in layout.sets for sample in found.samples for path in (sample.image, sample.mask)}
    paired = bool(layout.sets)
    for folder in folders:
        role, where = folder.place.role, layout.root / folder.place.folder
        spare = [str(path) for path in folder.paths if path not in used]
        if role == "unused" or not spare:
            continue
        wholly = len(spare) == len(folder.paths)
        if wholly and not need_images and (role in _MASK_KINDS or (role is None and not paired)):
            kind: Kind = "instance masks" if role == "instance masks" else "masks"
            samples = [Sample(name, None, kind, paths[0]) for name, paths in sorted(folder.files.items())]
            name, problems = (
                _set_name(layout.root, folder.place.folder.parts, samples),
                doubled_names(folder.files.values()),
            )
            layout.sets.append(ImageSet(name, folder.place.split, kind, where, samples, problems=problems))
        elif wholly and need_images and role == "images" and folder.place.split in ("train", "val"):
            problem = f"none of the {len(spare)} images in {where} has a mask, the first being {spare[0]}"
            layout.problems.append(UserError(problem, "Add a folder of masks or a COCO file beside them.", spare))
        elif not any(found.problems for found in layout.sets):
            lack = "image" if role in _MASK_KINDS else "label"
            layout.notes.append(
                f"{len(spare)} files in {where} have no {lack} and are not used, the first being {spare[0]}"
            )
    if not need_images:
        _add_masks_without_images(layout, folders, used)


def _add_masks_without_images(layout: Layout, folders: list[_Folder], used: set[Path | None]) -> None:
    """Scoring needs no photo, so a mask counts even where its photo is gone."""
    for found in layout.sets:
        for folder in folders:
            own = layout.root / folder.place.folder == found.source and folder.place.split == found.split
            if own and folder.place.role == found.kind and found.samples and found.samples[0].image:
                spare = {name: paths[0] for name, paths in folder.files.items() if paths[0] not in used}
                found.samples += [
                    replace(found.samples[0], name=name, image=None, mask=path) for name, path in spare.items()
                ]


def _set_name(root: Path, parts: tuple[str, ...], samples: list[Sample], stem: str = "") -> str:
    own = "-".join(part for part in parts if not words.is_generic(part))
    if benchmark := benchmark_named(stem):
        return benchmark
    if exact := [part for part in parts if part.upper() in BENCHMARK_SIZES]:
        return exact[-1]
    if own:
        return own
    split_names = [part for part in (*parts, stem) if words.split_of(part)]
    # Ignoring case, unlike `Sample.benchmark`, whose names must match exactly to identify a photo.
    if samples and all(sample.name.upper().startswith("COD10K-") for sample in samples):
        return "COD10K"
    base = root.resolve()
    if split_names and not benchmark_named(base.name):
        return split_names[-1]
    return base.parent.name if words.role_of(base.name) and words.is_generic(base.name) else base.name
